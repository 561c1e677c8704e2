/* What the commands that print a list share. listing.c fetches and prints any list; lists.c has the
 * columns of most. */
#pragma once

#include "tools/masterctl/lib/ctl.h"
#include "tools/masterctl/lib/table.h"

struct list_kind {
    ListRequestKind kind;
    const char *field; /* of Listing */
    const char *headings;
    void (*add_row)(struct table *table, const void *view);
    /* The help for --all, if the list has finished things to leave out. */
    const char *all_help;
    /* "task", for a list of TaskView that keeps the newest. If NULL, the master leaves all out. */
    const char *recent_noun;
    bool is_history;
    int (*order)(const void *a, const void *b); /* NULL for oldest first */
};

/* The whole command. */
int print_list(struct ctl *ctl, const struct list_kind *kind);
/* A flag for each field that the kind's views have, and --search, --limit and --page. */
struct list_filter {
    const char *values[5];
    const char *search;
    int64_t limit;
    int64_t page;
};

const struct flag *list_filter_flags(struct ctl *ctl, const char *field);
/* Every page that the filter wants, oldest first. */
bool list_fetch(struct ctl *ctl, const ListRequest *list, const char *field,
                const struct list_filter *filter, struct views *views);

struct short_text format_amount(const struct resources *bag, const char *name);
void resources_cell(struct table *table, struct resource_list list);

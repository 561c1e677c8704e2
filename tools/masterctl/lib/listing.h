/* Fetches a list from the master page by page, filtered there, and prints it. The functions report
 * their own failures, and the views live in the ctl's `answers`. */
#pragma once

#include "tools/masterctl/lib/ctl.h"
#include "tools/masterctl/lib/print.h"
#include "tools/masterctl/lib/table.h"

struct list_kind {
    ListRequestKind kind;
    const char *field; /* of Listing */
    const char *headings;
    void (*add_row)(struct table *table, const void *view);
    /* The help for --all, if the list has finished things to leave out. */
    const char *all_help;
    /* For a list of TaskView, what its items are called; the newest finished ones are then shown.
     * If it is NULL, the master leaves out all that have finished. */
    const char *recent_noun;
    bool is_history;
    int (*order)(const void *a, const void *b); /* NULL for oldest first */
};

/* Carries out a whole list command: reads its flags, prints the list, and returns the exit code. */
int listing_print(struct ctl *ctl, const struct list_kind *kind);

/* The values of --search, --limit and --page, and of a flag for each field that the views have. */
struct list_filter {
    const char *values[5];
    const char *search;
    int64_t limit;
    int64_t page;
};

/* Returns the flags that set a filter for that field of Listing. */
const struct flag *listing_filter_flags(struct ctl *ctl, const char *field);
/* Fetches every page that the filter wants, oldest first. */
bool listing_fetch(struct ctl *ctl, const ListRequest *list, const char *field,
                   const struct list_filter *filter, struct views *views);
/* Appends the views in that field of Listing, from every page. */
bool listing_fetch_all(struct ctl *ctl, ListRequestKind kind, const char *field, bool current_only,
                       struct views *views);

#include "tools/masterctl/lib/listing.h"

enum { FINISHED_TASKS_SHOWN = 20, MOST_ASKED = 1000000000 };

#define FILTER(member) offsetof(struct list_filter, member)

static const struct condition {
    const char *field;
    struct flag flag;
} conditions[] = {
    { "user", { "user", FLAG_TEXT, FILTER(values[0]), NULL, "Only this user's." } },
    { "hostname", { "host", FLAG_TEXT, FILTER(values[1]), NULL, "Only this host's." } },
    { "state", { "state", FLAG_TEXT, FILTER(values[2]), NULL, "Only those in this state." } },
    { "framework_id",
      { "framework", FLAG_TEXT, FILTER(values[3]), NULL, "Only those of this framework id." } },
    { "role", { "role", FLAG_TEXT, FILTER(values[4]), NULL, "Only this role's." } },
};

static const ProtobufCFieldDescriptor *member_of(const ProtobufCMessageDescriptor *type,
                                                 const char *name)
{
    return protobuf_c_message_descriptor_get_field_by_name(type, name);
}

const struct flag *listing_filter_flags(struct ctl *ctl, const char *field)
{
    static const struct flag for_all[] = {
        { "search", FLAG_TEXT, FILTER(search), NULL, "Only those that hold this text anywhere." },
        { "limit", FLAG_INTEGER, FILTER(limit), NULL, "Only the newest so many.", .minimum = 1 },
        { "page", FLAG_INTEGER, FILTER(page), "1",
          "With --limit: 2 for as many before those, and so on.", .minimum = 1 },
        { 0 },
    };
    const ProtobufCMessageDescriptor *type = member_of(Listing_DESCRIPTOR, field)->descriptor;
    struct flag *flags = NULL;
    size_t count = 0;
    for (size_t i = 0; i < COUNT_OF(conditions); i++) {
        const char *name = conditions[i].field;
        if (member_of(type, name) || member_of(type, arena_printf(&ctl->flags.arena, "%ss", name)))
            ARENA_APPEND(&ctl->flags.arena, flags, count, conditions[i].flag);
    }
    for (size_t i = 0; i < COUNT_OF(for_all); i++)
        ARENA_APPEND(&ctl->flags.arena, flags, count, for_all[i]);
    return flags;
}

/* Stops once it has `wanted` views, unless that is 0. */
static bool fetch_pages(struct ctl *ctl, ListRequest *list, const char *field, size_t wanted,
                        struct views *views)
{
    const ProtobufCFieldDescriptor *member = member_of(Listing_DESCRIPTOR, field);
    for (;;) {
        list->has_limit = wanted != 0;
        list->limit = wanted ? (uint32_t)(wanted - views->count) : 0;
        const Frame *answer = ctl_ask(ctl, FRAME(LIST, .list = list), FRAME_BODY_LISTING);
        if (!answer)
            return false;
        const Listing *page = answer->listing;
        for (size_t i = 0; i < pb_count(&page->base, member); i++)
            ARENA_APPEND(&ctl->answers, views->items, views->count,
                         *(void **)pb_value(&page->base, member, i));
        if (page->warning)
            say("warning: %s", page->warning);
        if (!page->has_next || (wanted && views->count >= wanted))
            return true;
        list->has_cursor = true;
        list->cursor = page->next;
    }
}

bool listing_fetch_all(struct ctl *ctl, ListRequestKind kind, const char *field, bool current_only,
                       struct views *views)
{
    return fetch_pages(ctl, MSG(ListRequest, .kind = kind, SET(current_only, current_only)), field,
                       0, views);
}

/* Turns views that are newest first into oldest first, without the pages before the one that is
 * wanted. */
static void keep_last_page(struct views *views, size_t skipped, size_t limit)
{
    skipped = MIN(skipped, views->count);
    views->items += skipped;
    views->count = MIN(views->count - skipped, limit);
    for (size_t i = 0; i < views->count / 2; i++) {
        const void *view = views->items[i];
        views->items[i] = views->items[views->count - 1 - i];
        views->items[views->count - 1 - i] = view;
    }
}

bool listing_fetch(struct ctl *ctl, const ListRequest *list, const char *field,
                   const struct list_filter *filter, struct views *views)
{
    struct arena *arena = &ctl->answers;
    size_t limit = (size_t)MIN(filter->limit, MOST_ASKED);
    size_t wanted = MIN(limit * (size_t)MIN(filter->page, MOST_ASKED), (size_t)MOST_ASKED);
    ListRequest asked = *list;
    if (filter->page > 1 && !limit)
        ctl_usage_error(ctl, "--page needs --limit, the length of a page");
    asked.where = NULL;
    asked.n_where = 0;
    for (size_t i = 0; i < list->n_where; i++)
        PB_APPEND(arena, &asked, where, list->where[i]);
    asked.search = filter->search;
    asked.has_newest_first = asked.newest_first = limit != 0;
    for (size_t i = 0; i < COUNT_OF(conditions); i++) {
        if (filter->values[i])
            PB_APPEND(arena, &asked, where,
                      ARENA_MSG(arena, ListRequestCondition, .field = conditions[i].field,
                                .value = filter->values[i]));
    }
    if (!fetch_pages(ctl, &asked, field, wanted, views))
        return false;
    if (limit && views->count)
        keep_last_page(views, wanted - limit, limit);
    return true;
}

static void keep_recent(struct views *views, const char *noun)
{
    size_t finished = 0;
    for (size_t i = 0; i < views->count; i++) {
        if (task_state_is_terminal(((const TaskView *)views->items[i])->state))
            finished++;
    }
    size_t hidden = finished - MIN(finished, (size_t)FINISHED_TASKS_SHOWN);
    if (hidden)
        say("%zu older finished %s%s not shown; --all shows every %s", hidden, noun,
            hidden == 1 ? " is" : "s are", noun);
    size_t kept = 0;
    for (size_t i = 0; i < views->count; i++) {
        if (hidden && task_state_is_terminal(((const TaskView *)views->items[i])->state))
            hidden--;
        else
            views->items[kept++] = views->items[i];
    }
    views->count = kept;
}

struct list_options {
    bool json;
    bool all;
};

int listing_print(struct ctl *ctl, const struct list_kind *kind)
{
    const struct flag flags[] = {
        { "json", FLAG_BOOL, offsetof(struct list_options, json), NULL,
          "Print one JSON array of objects." },
        { kind->all_help ? "all" : NULL, FLAG_BOOL, offsetof(struct list_options, all), NULL,
          kind->all_help },
        { 0 },
    };
    struct list_options options = { 0 };
    struct list_filter filter = { 0 };
    struct views views = { 0 };
    ctl->flags.groups[0] = (struct flag_group){ .flags = listing_filter_flags(ctl, kind->field),
                                                .target = &filter,
                                                .command_line_only = true };
    ctl_parse(ctl, flags, &options, 0);
    bool current_only = !options.all && !kind->recent_noun && !kind->is_history;
    if (!listing_fetch(ctl, MSG(ListRequest, .kind = kind->kind, SET(current_only, current_only)),
                       kind->field, &filter, &views))
        return EXIT_FAILURE;
    if (kind->order && views.count)
        qsort(views.items, views.count, sizeof(*views.items), kind->order);
    if (options.json) {
        print_json(&views);
        return EXIT_SUCCESS;
    }
    if (!options.all && !filter.limit && kind->recent_noun)
        keep_recent(&views, kind->recent_noun);
    struct table table = { 0 };
    table_start(&table, kind->headings);
    for (size_t i = 0; i < views.count; i++)
        kind->add_row(&table, views.items[i]);
    table_finish(&table);
    return EXIT_SUCCESS;
}

/* masterctl events: the audit trail, and what has happened to the cluster. */
#include "tools/masterctl/commands/commands.h"
#include "tools/masterctl/lib/listing.h"

enum { SHOWN_BY_DEFAULT = 50, FOLLOW_PAUSE_MS = 250 };

struct options {
    bool follow;
    bool json;
    bool audit;
    bool all;
};

/* Events are not printed as a table, since the list may never end. */
static void print_event(const EventView *event, bool json)
{
    if (json) {
        print_json_object(event);
        return;
    }
    print_line("%s  %-10s %-18s %s%s%s", format_moment(event->time).text, text_or(event->user, "-"),
               event->action, text_or(event->hostname, ""),
               event->hostname && event->detail ? ": " : "", text_or(event->detail, ""));
}

static int follow(struct ctl *ctl, ListRequest *list, struct list_filter *filter,
                  struct views views, bool json)
{
    ctl->rides_out_outages = true;
    for (;;) {
        for (size_t i = 0; i < views.count; i++) {
            print_event(views.items[i], json);
            list->has_cursor = true;
            list->cursor = ((const EventView *)views.items[i])->id;
        }
        filter->limit = 0;
        filter->page = 1;
        views = (struct views){ 0 };
        arena_free(&ctl->answers);
        if (fflush(stdout) != 0 || !ctl_pause(ctl, FOLLOW_PAUSE_MS) ||
            (!listing_fetch(ctl, list, "events", filter, &views) && !ctl->outage))
            return EXIT_FAILURE;
    }
}

#define OPTION(member) offsetof(struct options, member)

int command_events(struct ctl *ctl)
{
    static const struct flag flags[] = {
        { "follow", FLAG_BOOL, OPTION(follow), NULL, "Go on printing them as they happen.",
          .alias = "f" },
        { "audit", FLAG_BOOL, OPTION(audit), NULL, "Only what people have done." },
        { "all", FLAG_BOOL, OPTION(all), NULL,
          "All that the master remembers, as --json gives, rather than the last 50." },
        { "json", FLAG_BOOL, OPTION(json), NULL,
          "Print one JSON array of objects or, with --follow, an object on each line." },
        { 0 },
    };
    struct options options = { 0 };
    struct list_filter filter = { 0 };
    struct views views = { 0 };
    ctl->flags.groups[0] = (struct flag_group){ .flags = listing_filter_flags(ctl, "events"),
                                                .target = &filter,
                                                .command_line_only = true };
    ctl_parse(ctl, flags, &options, 0);
    if (!filter.limit && !options.all && (!options.json || options.follow))
        filter.limit = SHOWN_BY_DEFAULT;
    ListRequestCondition *audited = MSG(ListRequestCondition, .field = "kind", .value = "audit");
    ListRequest *list = MSG(ListRequest, .kind = LIST_REQUEST_KIND_EVENTS, .where = &audited,
                            .n_where = options.audit ? 1 : 0);
    if (!listing_fetch(ctl, list, "events", &filter, &views))
        return EXIT_FAILURE;
    if (options.follow)
        return follow(ctl, list, &filter, views, options.json);
    if (options.json)
        print_json(&views);
    for (size_t i = 0; !options.json && i < views.count; i++)
        print_event(views.items[i], false);
    return EXIT_SUCCESS;
}

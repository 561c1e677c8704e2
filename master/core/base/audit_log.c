#include "master/core/base/audit_log.h"

#include "common/resources/plain_json.h"

enum { MAX_DETAIL_LENGTH = 8000 };

struct event {
    EventRow row; /* with strings of its own */
    struct link link;
};

static void write_record(struct master *master, struct event *event, bool erase)
{
    JOURNAL_ROW(master, EVENTS, erase, .events = &event->row);
}

static bool is_by_user(const EventRow *row)
{
    return row->user && !row->by_operator;
}

static void destroy(struct master *master, struct event *event)
{
    ordered_set_remove(&master->events, (uint64_t)event->row.id);
    if (is_by_user(&event->row))
        user_history_remove(&master->user_events, &event->link);
    else
        list_remove(&event->link);
    pb_free_strings(&event->row);
    free(event);
}

static struct event *add(struct master *master, const EventRow *row)
{
    struct event *event = NEW(struct event, .row = *row);
    pb_own_strings(&event->row);
    event->row.id = (int64_t)ordered_set_add(&master->events, event);
    if (is_by_user(row))
        user_history_add(&master->user_events, row->user, &event->link);
    else
        list_append(row->user ? &master->operator_events : &master->cluster_events, &event->link);
    return event;
}

static void erase_oldest(struct master *master, const struct list *events)
{
    struct event *oldest = LIST_HEAD_OF(events, struct event, link);
    write_record(master, oldest, true);
    destroy(master, oldest);
}

static void trim(struct master *master)
{
    size_t most = (size_t)master->config.max_events;
    while (master->cluster_events.count > most)
        erase_oldest(master, &master->cluster_events);
    while (master->operator_events.count > most)
        erase_oldest(master, &master->operator_events);
    while (master->user_events.count > most)
        erase_oldest(master, user_history_largest(&master->user_events));
}

static void record(struct master *master, EventRow *row)
{
    AUTO_FREE char *detail = text_shorten(row->detail, MAX_DETAIL_LENGTH);
    if (!master->config.max_events)
        return;
    row->detail = detail;
    row->has_time_ms = true;
    row->time_ms = master->timers.wall_ms;
    write_record(master, add(master, row), false);
    trim(master);
}

void audit_log_action(struct master *master, const struct identity *caller, const char *action,
                      const char *detail, bool for_operators)
{
    record(master, MSG(EventRow, .action = action, .user = caller->name, .detail = detail,
                       SET(by_operator, caller->kind == IDENTITY_OPERATOR),
                       SET(for_operators, for_operators)));
}

/* Leaves out bytes, such as keys, which tell a reader nothing. Writes resources in brief, with
 * their reservations. */
static bool write_field(struct buf *out, const ProtobufCMessage *message,
                        const ProtobufCFieldDescriptor *field)
{
    if (field->type == PROTOBUF_C_TYPE_BYTES) {
        json_write_string(out, "...");
        return true;
    }
    if (field->descriptor != Resource_DESCRIPTOR || text_equal(field->name, "limits"))
        return plain_json.write_field(out, message, field);
    AUTO_RESOURCES struct resources bag = resources_of_list((struct resource_list){
        .items = pb_value(message, field, 0), .count = pb_count(message, field) });
    AUTO_FREE char *text = resources_format(&bag);
    json_write_string(out, text);
    return true;
}

void audit_log_request(const struct request *request, bool for_operators)
{
    const ProtobufCFieldDescriptor *field =
        protobuf_c_message_descriptor_get_field(Frame_DESCRIPTOR, request->frame->body_case);
    AUTO_BUF struct buf detail = { 0 };
    json_write_message(&detail, *(void **)pb_value(&request->frame->base, field, 0),
                       &(struct json_style){ .write_field = write_field });
    audit_log_action(request->master, &request->peer->identity, field->name, detail.data,
                     for_operators);
}

void audit_log_event(struct master *master, const char *action, const char *hostname,
                     const char *detail)
{
    record(master, MSG(EventRow, .action = action, .hostname = hostname, .detail = detail));
}

EventView *audit_log_view(const void *item, const struct identity *reader, struct arena *arena)
{
    const EventRow *row = &((const struct event *)item)->row;
    if (row->for_operators && reader->kind != IDENTITY_OPERATOR)
        return NULL;
    return ARENA_MSG(arena, EventView, .id = (uint64_t)row->id, .time = in_seconds(row->time_ms),
                     .kind = row->user ? "audit" : "cluster", .action = row->action,
                     .user = row->user, .hostname = row->hostname, .detail = row->detail);
}

int audit_log_restore(struct master *master, const MasterRecord *record, struct error *err)
{
    const EventRow *row = record->events;
    if (!row->action || row->id <= (int64_t)master->events.last_serial)
        return error_set(err, "its action is missing, or its id is out of order");
    master->events.last_serial = (uint64_t)row->id - 1;
    add(master, row);
    return 0;
}

void audit_log_destroy(struct master *master)
{
    ORDERED_SET_EACH (event, &master->events, struct event)
        destroy(master, event);
    user_history_free(&master->user_events);
    ordered_set_free(&master->events);
}

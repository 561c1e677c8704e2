/* A second core adds rows to the master's tables. This one keeps notes: an operator sends one in a
 * Notice, for which the master has no row, and they are stored and listed as other kinds that the
 * master does not use. */
#include "master/core/interface/extension.h"
#include "master/core/master.h"
#include "tests/unit/unit.h"

#define LIST_OF_NOTES ((ListRequestKind)100)

struct harness {
    struct master *master;
    struct ordered_set notes;
    struct buf stored;
    uint64_t batch;
    const Frame *answer; /* the last that any peer was sent */
};

static const Frame *on_note(void *context, const struct extension_request *request)
{
    struct harness *harness = context;
    char *note = arena_strdup(&scratch, request->frame->notice->message);
    if (!*note)
        return pb_clone(FRAME(REFUSAL, .refusal = REFUSAL(INVALID, "it is empty")), request->arena);
    ordered_set_add(&harness->notes, note);
    journal_write(master_journal(harness->master),
                  MSG(MasterRecord, .row_case = MASTER_RECORD_ROW_ZOOKEEPER,
                      .zookeeper = MSG(CopyRow, .origin = note)));
    return pb_clone(FRAME(DONE, .done = MSG(Empty)), request->arena);
}

static int restore_note(void *context, const MasterRecord *record, struct error *err UNUSED)
{
    struct harness *harness = context;
    ordered_set_add(&harness->notes, arena_strdup(&scratch, record->zookeeper->origin));
    return 0;
}

static const struct ordered_set *all_notes(const void *context)
{
    return &((const struct harness *)context)->notes;
}

static void add_note(const struct list_page *page, const void *item)
{
    PB_APPEND(page->arena, page->listing, events,
              ARENA_MSG(page->arena, EventView, .kind = "note", .action = item));
}

static void keep_answer(void *connection, const Frame *frame)
{
    ((struct harness *)connection)->answer = pb_clone(frame, &scratch);
}

static void store(void *context, const void *message)
{
    const MasterRecord *record = message;
    if (record->row_case == MASTER_RECORD_ROW_ZOOKEEPER)
        buf_puts(&((struct harness *)context)->stored, record->zookeeper->origin);
}

static void end_batch(void *context, uint64_t batch)
{
    ((struct harness *)context)->batch = batch;
}

static void start(struct harness *harness)
{
    static const struct extension_frame frames[] = {
        { .body = FRAME_BODY_NOTICE, .allowed = OPERATORS, .audit = AUDITED, .handle = on_note },
    };
    static const struct extension_record records[] = {
        { .row = MASTER_RECORD_ROW_ZOOKEEPER, .restore = restore_note },
    };
    static const struct list_spec lists[] = {
        { .kind = LIST_OF_NOTES, .field = "events", .items = all_notes, .add = add_note },
    };
    static struct master_extension extension = {
        .frames = frames,
        .frame_count = COUNT_OF(frames),
        .records = records,
        .record_count = COUNT_OF(records),
        .lists = lists,
        .list_count = COUNT_OF(lists),
    };
    struct master_config config = { .hostname = "m", .ip = "127.0.0.1", .max_events = 10 };
    struct master_io io = { .send = keep_answer,
                            .store = { .context = harness, .write = store, .end_batch = end_batch },
                            .extension = &extension };
    struct error err;
    extension.context = harness;
    harness->master = master_create(&config, &io, (struct instant){ 0 }, &err);
    REQUIRE_OK(harness->master, err);
}

static void stop(struct harness *harness)
{
    master_destroy(harness->master);
    ordered_set_free(&harness->notes);
    buf_free(&harness->stored);
}

/* Returns NULL if the answer waits for a commit. */
static const Frame *ask(struct harness *harness, enum identity_kind kind, const Frame *frame)
{
    struct identity caller = identity_of(kind, "ann");
    struct instant now = { 0 };
    struct error err;
    struct peer *peer = master_connect(harness->master, &caller, harness, now, &err);
    REQUIRE_OK(peer, err);
    harness->answer = NULL;
    master_receive(harness->master, peer, frame, now);
    master_settle(harness->master, now);
    return harness->answer;
}

#define NOTE(text) FRAME(NOTICE, .notice = MSG(Notice, .message = (text)))
#define LIST_FRAME(...) FRAME(LIST, .list = MSG(ListRequest, __VA_ARGS__))

static const Listing *audit_log(struct harness *harness)
{
    return ask(harness, IDENTITY_OPERATOR, LIST_FRAME(.kind = LIST_REQUEST_KIND_EVENTS))->listing;
}

TEST(an_added_frame_is_audited_and_answered_after_its_commit)
{
    struct harness harness = { 0 };
    start(&harness);
    ck_assert_ptr_null(ask(&harness, IDENTITY_OPERATOR, NOTE("milk")));
    ck_assert_str_eq(buf_text(&harness.stored), "milk");
    master_committed(harness.master, harness.batch, (struct instant){ 0 });
    ck_assert(harness.answer && harness.answer->body_case == FRAME_BODY_DONE);
    const Listing *log = audit_log(&harness);
    ck_assert_uint_eq(log->n_events, 1);
    ck_assert_str_eq(log->events[0]->action, "notice");
    stop(&harness);
}

TEST(an_added_frame_can_be_refused_by_its_row_or_by_its_handler)
{
    struct harness harness = { 0 };
    start(&harness);
    ck_assert_int_eq(ask(&harness, IDENTITY_USER, NOTE("milk"))->refusal->code,
                     REFUSAL_CODE_FORBIDDEN);
    ck_assert_str_eq(ask(&harness, IDENTITY_OPERATOR, NOTE(""))->refusal->message, "it is empty");
    ck_assert_uint_eq(harness.notes.count, 0);
    ck_assert_uint_eq(audit_log(&harness)->n_events, 0);
    stop(&harness);
}

TEST(added_records_are_restored_and_an_added_list_is_filtered_and_paged)
{
    static const char *const notes[] = { "oat milk", "eggs", "milk" };
    struct harness harness = { 0 };
    struct error err;
    start(&harness);
    for (size_t i = 0; i < COUNT_OF(notes); i++) {
        const MasterRecord *record = MSG(MasterRecord, .row_case = MASTER_RECORD_ROW_ZOOKEEPER,
                                         .zookeeper = MSG(CopyRow, .origin = notes[i]));
        REQUIRE_OK(master_restore(harness.master, record, &err) == 0, err);
    }
    const Listing *first = ask(&harness, IDENTITY_USER,
                               LIST_FRAME(.kind = LIST_OF_NOTES, .search = "milk", SET(limit, 1)))
                               ->listing;
    ck_assert(first->n_events == 1 && first->has_next);
    ck_assert_str_eq(first->events[0]->action, "oat milk");
    const Listing *rest =
        ask(&harness, IDENTITY_USER,
            LIST_FRAME(.kind = LIST_OF_NOTES, .search = "milk", SET(cursor, first->next)))
            ->listing;
    ck_assert(rest->n_events == 1 && !rest->has_next);
    ck_assert_str_eq(rest->events[0]->action, "milk");
    stop(&harness);
}

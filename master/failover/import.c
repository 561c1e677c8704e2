#include "master/failover/import.h"

#include "common/base/log.h"
#include "master/failover/zk_writer.h"
#include "master/store/table_classes.h"

struct import {
    struct replica replica;
    struct zk_writer *writer;
    int result;
    struct error *err;
};

static void on_end(void *argument, const char *why)
{
    struct import *import = argument;
    import->result = why ? error_set(import->err, "this master %s", why) : 0;
    event_base_loopbreak(import->replica.base);
}

static void fail(struct import *import, int code, const char *action)
{
    struct error err;
    zk_explain(import->replica.zk, code, action, &err);
    on_end(import, err.text);
}

static void on_connected(void *argument);

static void on_state_created(void *import, const struct zk_reply *reply)
{
    if (reply->code == ZOK)
        on_connected(import);
    else
        fail(import, reply->code, "make the state");
}

/* The head stays marked as partial until the last write, so no master uses half of the state. */
static void on_head(void *argument, const struct zk_reply *reply)
{
    struct import *import = argument;
    struct replica *replica = &import->replica;
    SharedHead *head = zk_state_open_head(&replica->state, reply->data, reply->length);
    if (reply->code == ZNONODE) {
        replica_create_state(replica, true, on_state_created, import);
    } else if (reply->code != ZOK) {
        fail(import, reply->code, "read the state");
    } else if (!head || !head->is_partial) {
        AUTO_FREE char *why =
            xasprintf("will not write over the state at %s. If that is to go, stop "
                      "every master, and run `deleteall %s` in zkCli.sh",
                      replica->url->shown, replica->state.path);
        on_end(import, why);
    } else {
        replica->head_version = reply->version;
        head->epoch = MAX(replica_next_epoch(replica), head->epoch + 1);
        zk_writer_begin(import->writer, head);
    }
    pb_free(head);
}

static void on_connected(void *argument)
{
    struct import *import = argument;
    zk_get(import->replica.zk, import->replica.state.path, NULL, on_head, import);
}

static void on_written(void *context UNUSED, int64_t sent_ms UNUSED, uint64_t batch UNUSED)
{
}

/* Tasks stay behind, and the file may be a backup. So the next leader cannot conclude from having
 * no record of a task that it never started. */
static int note_lost_track(void *state, const void *message, struct error *err UNUSED)
{
    MasterRecord record = *(const MasterRecord *)message;
    FrameworkRow row = *record.frameworks;
    row.has_lost_track = row.lost_track = true;
    record.frameworks = &row;
    zk_state_put(state, zk_state_make_record(state, &record));
    return 0;
}

int import_state(struct event_base *base, const struct election_settings *settings,
                 struct error *err)
{
    static const struct zk_handlers session = { .on_connected = on_connected, .on_lost = on_end };
    static const struct zk_writer_handlers writing = { .on_written = on_written, .on_end = on_end };
    struct import import = { .replica = { .base = base, .url = settings->url },
                             .result = -1,
                             .err = err };
    struct replica *replica = &import.replica;
    if (replica_open(replica, settings->db, &settings->keys, FROM_FILE, err) == 0 &&
        db_load_table(settings->db, table_classes_name(MASTER_RECORD_ROW_FRAMEWORKS),
                      note_lost_track, &replica->state, err) == 0) {
        replica->zk = zk_create(base, settings->url, settings->timeout_ms, &session, &import);
        replica_set_keys(replica, &settings->keys);
        import.writer = zk_writer_create(replica, &writing, &import);
        error_set(err, "it was stopped; run it again");
        event_base_dispatch(base);
    }
    if (import.result == 0)
        log_info(
            "state imported url=%s records=%zu effect=the masters can now be started with --zk",
            settings->url->shown, replica->state.by_name.count);
    replica_close(replica);
    zk_writer_destroy(import.writer);
    return import.result;
}

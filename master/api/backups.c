#include "master/api/backups.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/units.h"
#include "common/db/db.h"
#include "common/loop/worker.h"

enum { PART_SIZE = MIB, MAX_BACKUPS = 4, IDLE_MS = MINUTE_MS };

struct backup {
    struct server *server;
    uint64_t peer;
    uint64_t id;
    struct event *expiry;
    struct link link;

    /* The worker thread owns these members while `request` is not 0. */
    uint64_t request;
    struct work_item work;
    int file;
    uint64_t size;
    uint64_t offset;
    struct buf part;
    int result;
    struct error err;
};

static void destroy(struct backup *backup)
{
    list_remove(&backup->link);
    event_free(backup->expiry);
    close_if_open(&backup->file);
    buf_free(&backup->part);
    free(backup);
}

static void on_expiry(CALLBACK_OF(backup))
{
    destroy(backup);
}

static int make_copy(struct backup *backup)
{
    AUTO_FREE char *path = xasprintf("%s.copy", backup->server->database_path);
    struct stat info;
    unlink(path);
    backup->file = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (backup->file < 0)
        return error_sys(&backup->err, errno, "create %s", path);
    int result = db_copy(backup->server->database_path, path, &backup->err);
    unlink(path);
    backup->size = fstat(backup->file, &info) == 0 ? (uint64_t)info.st_size : 0;
    return result;
}

static void read_part(struct work_item *work)
{
    struct backup *backup = CONTAINER_OF(work, struct backup, work);
    backup->result = backup->file < 0 ? make_copy(backup) : 0;
    if (backup->result < 0)
        return;
    buf_truncate(&backup->part, 0);
    ssize_t length = pread(backup->file, buf_extend(&backup->part, PART_SIZE), PART_SIZE,
                           (off_t)MIN(backup->offset, backup->size));
    backup->result = length < 0 ? error_sys(&backup->err, errno, "read the copy") : 0;
    buf_truncate(&backup->part, (size_t)MAX(length, 0));
}

static void refuse(struct server *server, uint64_t peer, uint64_t request, RefusalCode code,
                   const char *message)
{
    master_answer(
        server->master, peer,
        ANSWER(request, REFUSAL, .refusal = MSG(Refusal, SET(code, code), .message = message)));
}

static void on_part_read(struct work_item *work)
{
    struct backup *backup = CONTAINER_OF(work, struct backup, work);
    struct server *server = backup->server;
    ProtobufCBinaryData data = { .len = backup->part.length, .data = (uint8_t *)backup->part.data };
    if (!server->backup_worker) /* backups_free is under way */
        return;
    if (backup->result < 0)
        refuse(server, backup->peer, backup->request, REFUSAL_CODE_UNAVAILABLE, backup->err.text);
    else
        master_answer(server->master, backup->peer,
                      ANSWER(backup->request, BACKUP_PART,
                             .backup_part = MSG(BackupPart, .id = backup->id, .size = backup->size,
                                                .data = data)));
    backup->request = 0;
    bool is_over = backup->result < 0 || backup->offset + data.len >= backup->size;
    event_after(backup->expiry, is_over ? 0 : IDLE_MS);
}

static struct backup *begin(struct server *server, uint64_t peer)
{
    if (server->backups.count >= MAX_BACKUPS)
        return NULL;
    server->backups_made++;
    struct backup *backup =
        NEW(struct backup, .server = server, .peer = peer, .id = server->backups_made,
            .work = { .run = read_part, .done = on_part_read }, .file = -1);
    backup->expiry = evtimer_new(server->base, on_expiry, backup);
    list_append(&server->backups, &backup->link);
    if (!server->backup_worker)
        server->backup_worker = worker_create(server->base);
    return backup;
}

static struct backup *find(const struct server *server, uint64_t peer, uint64_t id)
{
    LIST_EACH (backup, &server->backups, struct backup, link) {
        if (backup->id == id && backup->peer == peer && !backup->request)
            return backup;
    }
    return NULL;
}

void backups_serve(void *server, uint64_t peer, const Frame *request)
{
    const Backup *given = request->backup;
    if (!request->request)
        return;
    struct backup *backup = given->has_id ? find(server, peer, given->id) : begin(server, peer);
    if (!backup) {
        refuse(server, peer, request->request,
               given->has_id ? REFUSAL_CODE_NOT_FOUND : REFUSAL_CODE_LIMIT,
               given->has_id ? "that copy was left unread for a minute, and is gone; begin again"
                             : "four backups are under way already");
        return;
    }
    assert(!backup->request);
    backup->request = request->request;
    backup->offset = given->offset;
    event_del(backup->expiry);
    worker_submit(backup->server->backup_worker, &backup->work);
}

void backups_free(struct server *server)
{
    struct worker *worker = server->backup_worker;
    server->backup_worker = NULL;
    worker_destroy(worker);
    LIST_DRAIN (backup, &server->backups, struct backup, link)
        destroy(backup);
}

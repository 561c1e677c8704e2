#include "agent/api/download.h"

#include <assert.h>
#include <errno.h>
#include <unistd.h>

#include "agent/api/context.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "common/loop/worker.h"

/* A download that stalls holds a descriptor and about a megabyte for as long as its caller
 * likes. */
enum { PIECE = 256 * KIB, MAX_PER_USER = 16 };

struct download {
    struct api_server *server;
    struct http_request *request; /* NULL once the caller has left */
    struct identity caller;
    struct link link;
    struct work_item work;
    bool is_reading;

    /* These belong to the worker while it reads. */
    int fd;
    uint64_t left;
    struct buf piece;
    struct error err;
};

static void destroy(struct download *download)
{
    assert(!download->is_reading);
    list_remove(&download->link);
    close_if_open(&download->fd);
    buf_free(&download->piece);
    free(download);
}

static void read_piece(struct work_item *work)
{
    struct download *download = CONTAINER_OF(work, struct download, work);
    size_t wanted = (size_t)MIN(download->left, (uint64_t)PIECE);
    ssize_t got = read(download->fd, buf_extend(&download->piece, wanted), wanted);
    if (got < 0)
        error_sys(&download->err, errno, "read a file that is being downloaded");
    else if (got == 0)
        error_set(&download->err, "a file was cut short while it was being downloaded");
    buf_truncate(&download->piece, (size_t)MAX(got, 0));
}

static void continue_download(void *argument)
{
    struct download *download = argument;
    if (!download->left) {
        http_stream_end(download->request);
        destroy(download);
    } else if (!download->is_reading && http_stream_has_room(download->request)) {
        download->is_reading = true;
        worker_submit(download->server->workers[API_WORKER_FILES], &download->work);
    }
}

static void on_read(struct work_item *work)
{
    struct download *download = CONTAINER_OF(work, struct download, work);
    download->is_reading = false;
    if (!download->request || !download->piece.length) {
        if (download->request)
            http_stream_abort(download->request, download->err.text);
        destroy(download);
        return;
    }
    http_stream_write(download->request, "", &download->piece);
    download->left -= download->piece.length;
    buf_free(&download->piece);
    /* A closed connection is given only a few seconds to drain, so the end waits for room too. */
    if (http_stream_has_room(download->request))
        continue_download(download);
}

static void on_gone(void *argument, enum close_reason how UNUSED)
{
    struct download *download = argument;
    download->request = NULL;
    if (!download->is_reading)
        destroy(download);
}

void download_start(struct http_request *request, int fd, uint64_t size, const char *disposition)
{
    static const struct http_watcher watcher = { .on_gone = on_gone, .on_room = continue_download };
    struct api_server *server = request->context;
    size_t others = 0;
    LIST_EACH (other, &server->downloads, struct download, link) {
        if (text_equal(other->caller.name, request->identity.name))
            others++;
    }
    if (others >= MAX_PER_USER) {
        close(fd);
        http_refuse(request, HTTP_UNAVAILABLE,
                    "%s has %d downloads under way on this agent; finish or close one first",
                    request->identity.name, MAX_PER_USER);
        return;
    }
    struct download *download =
        NEW(struct download, .server = server, .request = request, .caller = request->identity,
            .work = { .run = read_piece, .done = on_read }, .fd = fd, .left = size);
    list_append(&server->downloads, &download->link);
    http_watch(request, &watcher, download);
    http_add_header(request, "Content-Disposition", disposition);
    http_stream_begin(request, "application/octet-stream");
    continue_download(download);
}

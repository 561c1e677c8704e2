#include "agent/api/files.h"

#include <errno.h>
#include <unistd.h>

#include "agent/api/download.h"
#include "agent/api/file_list.h"
#include "agent/api/served_paths.h"
#include "agent/runtime/fs_user.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "common/codec/json.h"

enum { LONGEST_READ = 64 * KIB };

/* This stands for an offset or a length that is -1 or not given. */
#define UNSPECIFIED UINT64_MAX

/* Opens the request's `path` as its `file`. Returns the size, or -1 if it has refused the
 * request. */
static int64_t open_file(struct async_request *async)
{
    const char *beneath = "";
    struct stat status = { 0 };
    AUTO_LEAVE_SANDBOX int sandbox = served_paths_visit(async, &beneath);
    async->file = sandbox < 0 ? -1 : served_paths_open(async, sandbox, beneath, &status);
    if (async->file < 0)
        return -1;
    if (S_ISDIR(status.st_mode))
        return async_request_refuse(async, HTTP_BAD_REQUEST,
                                    "%.500s is a directory; /files/browse lists it", async->path);
    return status.st_size;
}

/* Returns NULL if it has refused the request. A NUL follows the data. */
static AgentResponseReadFile *read_part(struct async_request *async)
{
    int64_t size = open_file(async);
    if (size < 0)
        return NULL;
    uint64_t left = (uint64_t)size - MIN(async->offset, (uint64_t)size);
    size_t wanted = (size_t)MIN(MIN(async->length, left), (uint64_t)LONGEST_READ);
    uint8_t *data = arena_alloc(&async->arena, wanted + 1);
    ssize_t got = wanted ? pread(async->file, data, wanted, (off_t)async->offset) : 0;
    if (got < 0) {
        served_paths_fail(async, errno);
        return NULL;
    }
    close_if_open(&async->file);
    data[got] = '\0';
    return ARENA_MSG(&async->arena, AgentResponseReadFile, .size = (uint64_t)size,
                     .data = { .len = (size_t)got, .data = data });
}

void files_fill_content(struct async_request *async, AgentResponse *response)
{
    response->read_file = read_part(async);
}

/* Writes the data as a JSON string, although it may hold NULs. */
static void write_text(struct buf *out, ProtobufCBinaryData data)
{
    const char *text = (const char *)data.data;
    buf_putc(out, '"');
    for (size_t at = 0; at <= data.len; at += strlen(text + at) + 1) {
        AUTO_BUF struct buf quoted = { 0 };
        json_write_string(&quoted, text + at);
        buf_puts(out, at ? "\\u0000" : "");
        buf_add(out, quoted.data + 1, quoted.length - 2);
    }
    buf_putc(out, '"');
}

static void write_part(struct async_request *async)
{
    const AgentResponseReadFile *part = read_part(async);
    struct buf *out = &async->body;
    if (!part)
        return;
    buf_putc(out, '{');
    json_key(out, "data");
    write_text(out, part->data);
    json_int64(out, "offset", (int64_t)(async->offset == UNSPECIFIED ? part->size : async->offset));
    buf_putc(out, '}');
}

/* Returns NULL if it has refused the request. */
static struct async_request *request_for_path(struct http_request *request)
{
    const char *path = http_parameter(request, "path");
    if (!text_is_set(path)) {
        http_refuse(request, HTTP_BAD_REQUEST,
                    "%s needs ?path=; /files/debug lists the paths that are served",
                    request->route->path);
        return NULL;
    }
    struct async_request *async = async_request_create(request);
    async->path = arena_strdup(&async->arena, path);
    return async;
}

/* Returns false if it has refused the request. */
static bool take_count(struct http_request *request, const char *name, uint64_t *count)
{
    const char *text = text_or(http_parameter(request, name), "-1");
    int64_t value = -1;
    struct error err;
    if (!text_equal(text, "-1") && (parse_integer(text, &value, &err) < 0 || value < 0)) {
        http_refuse(request, HTTP_BAD_REQUEST, "%s must be a number of bytes or -1, not '%.100s'",
                    name, text);
        return false;
    }
    *count = value < 0 ? UNSPECIFIED : (uint64_t)value;
    return true;
}

void files_read(struct http_request *request)
{
    uint64_t offset;
    uint64_t length;
    if (!take_count(request, "offset", &offset) || !take_count(request, "length", &length))
        return;
    struct async_request *async = request_for_path(request);
    if (!async)
        return;
    async->offset = offset;
    async->length = length;
    async_request_submit(async, API_WORKER_FILES, write_part);
}

/* Leaves the file's size in `length`, and a name that is safe in a header in `body`. */
static void prepare_download(struct async_request *async)
{
    int64_t size = open_file(async);
    if (size < 0)
        return;
    async->length = (uint64_t)size;
    buf_puts(&async->body, "attachment; filename=\"");
    for (const char *c = strrchr(async->path, '/') + 1; *c; c++)
        buf_putc(&async->body, (char)(*c >= ' ' && *c <= '~' && !strchr("\"\\%", *c) ? *c : '_'));
    buf_putc(&async->body, '"');
}

static void begin_download(struct async_request *async)
{
    download_start(async->request, async->file, async->length, buf_text(&async->body));
    async->file = -1;
}

void files_download(struct http_request *request)
{
    struct async_request *async = request_for_path(request);
    if (!async)
        return;
    async->deliver = begin_download;
    async_request_submit(async, API_WORKER_FILES, prepare_download);
}

void files_fill_listing(struct async_request *async, AgentResponse *response)
{
    response->list_files = file_list(async);
}

static void write_mode(struct buf *out, uint32_t mode)
{
    char text[] = "?rwxrwxrwx";
    text[0] = "?pc?d?b?-?l?s???"[(mode & S_IFMT) >> 12];
    for (unsigned i = 0; i < 9; i++) {
        if (!(mode & (S_IRUSR >> i)))
            text[i + 1] = '-';
    }
    json_text(out, "mode", text);
}

static void write_listing(struct async_request *async)
{
    const AgentResponseListFiles *list = file_list(async);
    struct buf *out = &async->body;
    buf_putc(out, '[');
    for (size_t i = 0; list && i < list->n_file_infos; i++) {
        const FileInfo *file = list->file_infos[i];
        json_raw(out, NULL, "{");
        json_text(out, "path", file->path);
        json_int64(out, "nlink", file->nlink);
        json_int64(out, "size", (int64_t)file->size);
        json_number(out, "mtime", (double)file->mtime->nanoseconds / 1e9);
        write_mode(out, file->mode);
        json_text(out, "uid", file->uid);
        json_text(out, "gid", file->gid);
        buf_putc(out, '}');
    }
    buf_putc(out, ']');
}

void files_browse(struct http_request *request)
{
    struct async_request *async = request_for_path(request);
    if (async)
        async_request_submit(async, API_WORKER_FILES, write_listing);
}

static void write_served_paths(struct async_request *async)
{
    struct served_paths paths = served_paths_list(async);
    buf_putc(&async->body, '{');
    for (size_t i = 0; i < paths.count; i++) {
        const struct run_description *run = paths.items[i].view->description;
        if (async_request_may_read(async, run))
            json_text(&async->body, paths.items[i].name, async_request_sandbox(async, run->run_id));
    }
    buf_putc(&async->body, '}');
}

void files_debug(struct http_request *request)
{
    async_request_submit(async_request_create(request), API_WORKER_STATE, write_served_paths);
}

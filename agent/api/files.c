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

/* Stands for an offset or a length that is -1 or not given. */
#define UNSPECIFIED UINT64_MAX

/* Into the inquiry's `file`. Returns its size, or -1 if it has refused the inquiry. */
static int64_t open_file(struct inquiry *inquiry)
{
    const char *beneath = "";
    struct stat status = { 0 };
    AUTO_LEAVE int sandbox = served_path_visit(inquiry, &beneath);
    inquiry->file = sandbox < 0 ? -1 : served_path_open(inquiry, sandbox, beneath, &status);
    if (inquiry->file < 0)
        return -1;
    return S_ISDIR(status.st_mode)
               ? inquiry_refuse(inquiry, HTTP_BAD_REQUEST,
                                "%.500s is a directory; /files/browse lists it", inquiry->path)
               : status.st_size;
}

/* The data is followed by a NUL. NULL if it has refused the inquiry. */
static AgentResponseReadFile *read_part(struct inquiry *inquiry)
{
    int64_t size = open_file(inquiry);
    if (size < 0)
        return NULL;
    uint64_t left = (uint64_t)size - MIN(inquiry->offset, (uint64_t)size);
    size_t wanted = (size_t)MIN(MIN(inquiry->length, left), (uint64_t)LONGEST_READ);
    uint8_t *data = arena_alloc(&inquiry->arena, wanted + 1);
    ssize_t got = wanted ? pread(inquiry->file, data, wanted, (off_t)inquiry->offset) : 0;
    if (got < 0) {
        served_path_fail(inquiry, errno);
        return NULL;
    }
    close_if_open(&inquiry->file);
    data[got] = '\0';
    return ARENA_MSG(&inquiry->arena, AgentResponseReadFile, .size = (uint64_t)size,
                     .data = { (size_t)got, data });
}

void files_fill_content(struct inquiry *inquiry, AgentResponse *response)
{
    response->read_file = read_part(inquiry);
}

/* As a JSON string, although it may hold NULs. */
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

static void write_part(struct inquiry *inquiry)
{
    const AgentResponseReadFile *part = read_part(inquiry);
    struct buf *out = &inquiry->body;
    if (!part)
        return;
    buf_putc(out, '{');
    json_key(out, "data");
    write_text(out, part->data);
    json_whole(out, "offset",
               (int64_t)(inquiry->offset == UNSPECIFIED ? part->size : inquiry->offset));
    buf_putc(out, '}');
}

/* NULL if it has refused the request. */
static struct inquiry *ask_for_path(struct http_request *request)
{
    const char *path = http_parameter(request, "path");
    if (!text_is_set(path)) {
        http_refuse(request, HTTP_BAD_REQUEST,
                    "%s needs ?path=; /files/debug lists the paths that are served",
                    request->route->path);
        return NULL;
    }
    struct inquiry *inquiry = inquiry_create(request);
    inquiry->path = arena_strdup(&inquiry->arena, path);
    return inquiry;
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
    struct inquiry *inquiry = ask_for_path(request);
    if (!inquiry)
        return;
    inquiry->offset = offset;
    inquiry->length = length;
    inquiry_submit(inquiry, DESK_FILES, write_part);
}

/* Leaves the file's size in `length`, and a name that is safe in a header in `body`. */
static void prepare_download(struct inquiry *inquiry)
{
    int64_t size = open_file(inquiry);
    if (size < 0)
        return;
    inquiry->length = (uint64_t)size;
    buf_puts(&inquiry->body, "attachment; filename=\"");
    for (const char *c = strrchr(inquiry->path, '/') + 1; *c; c++)
        buf_putc(&inquiry->body, (char)(*c >= ' ' && *c <= '~' && !strchr("\"\\%", *c) ? *c : '_'));
    buf_putc(&inquiry->body, '"');
}

static void begin_download(struct inquiry *inquiry)
{
    download_start(inquiry->request, inquiry->file, inquiry->length, buf_text(&inquiry->body));
    inquiry->file = -1;
}

void files_download(struct http_request *request)
{
    struct inquiry *inquiry = ask_for_path(request);
    if (!inquiry)
        return;
    inquiry->deliver = begin_download;
    inquiry_submit(inquiry, DESK_FILES, prepare_download);
}

void files_fill_listing(struct inquiry *inquiry, AgentResponse *response)
{
    response->list_files = file_list(inquiry);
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

static void write_listing(struct inquiry *inquiry)
{
    const AgentResponseListFiles *list = file_list(inquiry);
    struct buf *out = &inquiry->body;
    buf_putc(out, '[');
    for (size_t i = 0; list && i < list->n_file_infos; i++) {
        const FileInfo *file = list->file_infos[i];
        json_raw(out, NULL, "{");
        json_text(out, "path", file->path);
        json_whole(out, "nlink", file->nlink);
        json_whole(out, "size", (int64_t)file->size);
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
    struct inquiry *inquiry = ask_for_path(request);
    if (inquiry)
        inquiry_submit(inquiry, DESK_FILES, write_listing);
}

static void write_served_paths(struct inquiry *inquiry)
{
    struct served_paths paths = served_paths(inquiry);
    buf_putc(&inquiry->body, '{');
    for (size_t i = 0; i < paths.count; i++) {
        const struct run_description *run = paths.items[i].view->description;
        if (inquiry_may_read(inquiry, run))
            json_text(&inquiry->body, paths.items[i].name, inquiry_sandbox(inquiry, run->run_id));
    }
    buf_putc(&inquiry->body, '}');
}

void files_debug(struct http_request *request)
{
    inquiry_submit(inquiry_create(request), DESK_REPORTS, write_served_paths);
}

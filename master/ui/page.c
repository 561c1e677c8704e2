#include "master/ui/page.h"

#include "common/base/text.h"

/* The Makefile writes a row for each file of the page. */
static const struct file {
    const char *path;
    const char *text;
} files[] = {
#include "mezzo/page_files.inc"
};

static const struct {
    const char *extension;
    const char *type;
} types[] = {
    { ".html", "text/html; charset=utf-8" },
    { ".css", "text/css; charset=utf-8" },
    { ".js", "text/javascript; charset=utf-8" },
    { ".svg", "image/svg+xml" },
};

/* The page acts with its reader's rights. With Trusted Types required and no policy allowed, the
 * browser itself refuses to parse any string as HTML or script. */
static const char policy[] = "default-src 'none'; script-src 'self'; style-src 'self'; "
                             "img-src 'self'; connect-src 'self'; base-uri 'none'; "
                             "form-action 'none'; frame-ancestors 'none'; "
                             "require-trusted-types-for 'script'; trusted-types 'none'";

static const char *type_of(const struct file *file)
{
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        if (text_equal(strrchr(file->path, '.'), types[i].extension))
            return types[i].type;
    }
    return "application/octet-stream";
}

static void send_file(struct http_request *request, const struct file *file)
{
    AUTO_BUF struct buf body = { 0 };
    buf_puts(&body, file->text);
    http_add_header(request, "Content-Security-Policy", policy);
    http_add_header(request, "Cross-Origin-Resource-Policy", "same-origin");
    /* An upgraded master must not be read by a mixture of old and new modules. */
    http_add_header(request, "Cache-Control", "no-cache");
    http_respond(request, HTTP_OK, type_of(file), &body);
}

void page_serve(struct http_request *request)
{
    const char *path = request->path;
    /* The page's links are relative, so that it also works beneath a reverse proxy's prefix. */
    if (text_equal(path, "/ui") || text_equal(path, "/ui/") || text_equal(path, "/ui/index.html")) {
        http_add_header(request, "Location", text_equal(path, "/ui") ? "./" : "../");
        http_respond(request, HTTP_TEMPORARY_REDIRECT, NULL, NULL);
        return;
    }
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        if (text_equal(files[i].path, text_equal(path, "/") ? "/ui/index.html" : path)) {
            send_file(request, &files[i]);
            return;
        }
    }
    http_refuse(request, HTTP_NOT_FOUND, "the page has no file %.200s", path);
}

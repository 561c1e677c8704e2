/* Finds a request's route by Mesos's rules, and holds the routes that both daemons have. */
#include <ctype.h>

#include "common/base/text.h"
#include "common/http/internal.h"
#include "common/resources/v0_json.h"

/* Decodes %XX escapes in place. A NUL becomes '?'. */
static char *unescape(char *text)
{
    char *out = text;
    for (const char *in = text; *in; in++) {
        bool escaped =
            *in == '%' && isxdigit((unsigned char)in[1]) && isxdigit((unsigned char)in[2]);
        char c = *in;
        if (escaped) {
            c = (char)strtol((char[]){ in[1], in[2], '\0' }, NULL, 16);
            in += 2;
        }
        if (c == '\0')
            c = '?';
        *out++ = c;
    }
    *out = '\0';
    text_repair(text);
    return text;
}

static char *decoded_path(const char *target, struct arena *arena)
{
    /* A request meant for a proxy names the server too. */
    const char *authority = *target == '/' ? NULL : strstr(target, "://");
    if (authority)
        target = text_or(strchr(authority + strlen("://"), '/'), "/");
    char *path = arena_strdup(arena, target);
    path[strcspn(path, "?#")] = '\0';
    char *out = unescape(path);
    for (const char *in = path; *in; in++) {
        if (*in != '/' || out == path || out[-1] != '/')
            *out++ = *in;
    }
    *out = '\0';
    return path;
}

static char *unescape_parameter(char *text)
{
    for (char *plus = strchr(text, '+'); plus; plus = strchr(plus, '+'))
        *plus = ' ';
    return unescape(text);
}

static const char *find_parameter(const char *pairs, const char *separators, const char *name,
                                  struct arena *arena)
{
    char *found = NULL;
    for (char *rest = arena_strdup(arena, pairs); rest;) {
        char *value = strsep(&rest, separators);
        char *key = strsep(&value, "=");
        if (value && text_equal(unescape_parameter(key), name))
            found = value;
    }
    return found ? unescape_parameter(found) : NULL;
}

const char *http_parameter(struct http_request *request, const char *name)
{
    const char *query = strchr(request->head->target, '?');
    const char *value = query ? find_parameter(query + 1, "&;", name, &request->arena) : NULL;
    return value || request->body.length > HTTP_SMALL_BODY
               ? value
               : find_parameter(buf_text(&request->body), "&", name, &request->arena);
}

static bool is_at_or_beneath(const char *path, const char *parent)
{
    return text_starts_with(path, parent) &&
           (path[strlen(parent)] == '\0' || path[strlen(parent)] == '/');
}

static const struct http_route *nearest_route(const struct http_service *service, const char *path)
{
    const struct http_route *best = NULL;
    if (strstr(path, "/.."))
        return NULL;
    for (const struct http_route *route = service->routes; route->path; route++) {
        if (is_at_or_beneath(path, route->path) &&
            (!best || strlen(route->path) > strlen(best->path)))
            best = route;
    }
    return best;
}

/* Returns the sender's libprocess address if this is a message of Mesos's old protocol, or else
 * NULL. */
static const char *libprocess_sender(const struct http_head *head)
{
    const char *from = http_header(head, "Libprocess-From");
    const char *software = text_or(http_header(head, "User-Agent"), "");
    return !from && text_starts_with(software, "libprocess/") ? strchr(software, '/') + 1 : from;
}

static void refuse_libprocess(struct http_request *request, const char *path, const char *sender)
{
    bool is_agent = text_starts_with(sender, "slave(") || strstr(path, "egisterSlave");
    http_refuse(
        request, HTTP_NOT_IMPLEMENTED,
        "%.200s sent %.200s as a libprocess message, the protocol of %s, which Mezzo does "
        "not speak; %s",
        sender, text_or(strrchr(path, '/'), "/") + 1,
        is_agent ? "Mesos's own agents" : "Mesos 0.x clients and of Mesos's libmesos",
        is_agent
            ? "run mezzo-agent on that host instead"
            : "for a JVM, point MESOS_NATIVE_JAVA_LIBRARY at Mezzo's libmesos.so; "
              "otherwise move it to a client of the v1 HTTP API, such as pymesos 0.3 for Python "
              "(DPark 0.5 uses that)");
}

const struct http_route *http_find_route(struct http_request *request,
                                         const struct http_service *service)
{
    const char *path = decoded_path(request->head->target, &request->arena);
    const char *sender = libprocess_sender(request->head);
    request->path = path + (is_at_or_beneath(path, service->prefix) ? strlen(service->prefix) : 0);
    const struct http_route *route = nearest_route(service, request->path);
    if (sender && !route) {
        refuse_libprocess(request, path, sender);
    } else if (!route) {
        AUTO_BUF struct buf known = { 0 };
        for (route = service->routes; route->path; route++) {
            buf_separate(&known, ", ");
            buf_puts(&known, route->path);
        }
        http_refuse(request, HTTP_NOT_FOUND,
                    "this Mezzo daemon has nothing at %.200s; it serves %s", path,
                    buf_text(&known));
    } else if (route->methods && !text_lists(route->methods, request->head->method)) {
        http_add_header(request, "Allow", route->methods);
        http_refuse(request, HTTP_METHOD_NOT_ALLOWED, "%s takes %s, not %s", route->path,
                    route->methods, request->head->method);
    } else {
        return route;
    }
    return NULL;
}

void http_get_version(struct http_request *request)
{
    AUTO_BUF struct buf body = { 0 };
    buf_putc(&body, '{');
    v0_json_version(&body);
    buf_putc(&body, '}');
    http_respond_json(request, &body);
}

void http_get_health(struct http_request *request)
{
    http_respond(request, HTTP_OK, NULL, NULL);
}

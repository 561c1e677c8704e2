/* Finds a request's route by Mesos's rules, and holds the routes that both daemons have. */
#include <ctype.h>

#include "common/base/text.h"
#include "common/base/version.h"
#include "common/net/http_internal.h"

static char *decoded_path(const char *target, struct arena *arena)
{
    /* A request meant for a proxy names the server too. */
    const char *authority = *target == '/' ? NULL : strstr(target, "://");
    if (authority)
        target = text_or(strchr(authority + strlen("://"), '/'), "/");
    char *path = arena_strdup(arena, target);
    path[strcspn(path, "?#")] = '\0';
    char *out = path;
    for (const char *in = path; *in; in++) {
        bool escaped =
            *in == '%' && isxdigit((unsigned char)in[1]) && isxdigit((unsigned char)in[2]);
        char c = (char)(escaped ? strtol((char[]){ in[1], in[2], '\0' }, NULL, 16) : *in);
        in += escaped ? 2 : 0;
        if (c != '/' || out == path || out[-1] != '/')
            *out++ = (char)(c ? c : '?');
    }
    *out = '\0';
    return path;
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
    if (is_at_or_beneath(path, service->prefix))
        path += strlen(service->prefix);
    for (const struct http_route *route = service->routes; route->path; route++) {
        if (is_at_or_beneath(path, route->path) &&
            (!best || strlen(route->path) > strlen(best->path)))
            best = route;
    }
    return best;
}

/* The sender's libprocess address, if this is a message of Mesos's old protocol. */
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
    const struct http_route *route = nearest_route(service, path);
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
    } else if (route->method && !text_equal(route->method, request->head->method)) {
        http_add_header(request, "Allow", route->method);
        http_refuse(request, HTTP_METHOD_NOT_ALLOWED, "%s takes %s, not %s", route->path,
                    route->method, request->head->method);
    } else {
        return route;
    }
    return NULL;
}

void http_get_version(struct http_request *request)
{
    AUTO_BUF struct buf body = { 0 };
    buf_puts(&body,
             "{\"version\":\"" MESOS_API_VERSION "\",\"mezzo_version\":\"" MEZZO_VERSION "\"}");
    http_respond(request, HTTP_OK, "application/json", &body);
}

void http_get_health(struct http_request *request)
{
    http_respond(request, HTTP_OK, NULL, NULL);
}

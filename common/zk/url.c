#include "common/zk/url.h"

#include <ctype.h>

#include "common/base/text.h"

enum { USUAL_PORT = 2181 };

static const char SCHEME[] = "zk://";

bool zk_is_url(const char *text)
{
    return text && text_starts_with(text, SCHEME);
}

/* A password may hold any character, so it runs to the last '@'. */
static const char *after_credentials(const char *text)
{
    const char *at = strrchr(text, '@');
    return at ? at + 1 : text + strlen(SCHEME);
}

const char *zk_url_without_password(const char *text, struct arena *arena)
{
    return zk_is_url(text) ? arena_printf(arena, "%s%s", SCHEME, after_credentials(text)) : text;
}

static int check_path(const char *path, struct error *err)
{
    AUTO_FREE char *copy = xstrdup(path);
    if (!*path)
        return error_set(err, "it needs a path after the servers, as in zk://a,b,c/mezzo");
    for (char *rest = copy + 1; rest;) {
        const char *part = strsep(&rest, "/");
        bool is_plain = *part && !text_equal(part, ".") && !text_equal(part, "..");
        for (; *part; part++)
            is_plain &= isascii(*part) && isgraph(*part);
        if (!is_plain)
            return error_set(err, "'%s' is not a path in ZooKeeper", path);
    }
    return 0;
}

int zk_url_parse(struct zk_url *url, const char *text, struct error *err)
{
    if (!zk_is_url(text))
        return error_set(err, "it must begin with %s", SCHEME);
    const char *start = text + strlen(SCHEME);
    const char *rest = after_credentials(text);
    AUTO_FREE char *servers = xstrndup(rest, strcspn(rest, "/"));
    url->credentials = rest > start ? xstrndup(start, (size_t)(rest - 1 - start)) : NULL;
    url->shown = xasprintf("%s%s", SCHEME, rest);
    url->path = xstrdup(rest + strlen(servers));
    for (size_t end = strlen(url->path); end && url->path[end - 1] == '/';)
        url->path[--end] = '\0';
    if (url->credentials && !strchr(url->credentials, ':'))
        return error_set(err, "what stands before '@' must be USER:PASSWORD");
    return endpoints_parse(&url->servers, servers, USUAL_PORT, err) < 0
               ? -1
               : check_path(url->path, err);
}

void zk_url_free(struct zk_url *url)
{
    endpoints_free(&url->servers);
    free(url->path);
    free(url->credentials);
    free(url->shown);
    *url = (struct zk_url){ 0 };
}

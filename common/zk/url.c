#include "common/zk/url.h"

#include <ctype.h>

#include "common/base/text.h"

bool zk_is_url(const char *text)
{
    return text && text_starts_with(text, ZK_URL_SCHEME);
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
        return error_set(err, "it must begin with %s", ZK_URL_SCHEME);
    AUTO_ARENA struct arena arena = { 0 };
    url->shown = xstrdup(text_without_zk_password(text, &arena));
    size_t hidden = strlen(text) - strlen(url->shown); /* the credentials and their '@' */
    url->credentials = hidden ? xstrndup(text + strlen(ZK_URL_SCHEME), hidden - 1) : NULL;
    const char *rest = url->shown + strlen(ZK_URL_SCHEME);
    AUTO_FREE char *servers = xstrndup(rest, strcspn(rest, "/"));
    url->path = xstrdup(rest + strlen(servers));
    for (size_t end = strlen(url->path); end && url->path[end - 1] == '/'; end--)
        url->path[end - 1] = '\0';
    if (url->credentials && !strchr(url->credentials, ':'))
        return error_set(err, "what stands before '@' must be USER:PASSWORD");
    if (endpoints_parse(&url->servers, servers, ZK_USUAL_PORT, err) < 0)
        return -1;
    return check_path(url->path, err);
}

void zk_url_free(struct zk_url *url)
{
    endpoints_free(&url->servers);
    free(url->path);
    free(url->credentials);
    free(url->shown);
    *url = (struct zk_url){ 0 };
}

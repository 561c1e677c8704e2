#include "common/http/origin_check.h"

#include <strings.h>

#include "common/base/system.h"
#include "common/base/text.h"
#include "common/net/address.h"

int origin_check_same_origin(const struct http_head *head, struct error *err)
{
    const char *origin = http_header(head, "Origin");
    const char *host = http_header(head, "Host");
    const char *after_scheme = origin ? strstr(origin, "://") : NULL;
    if (!origin || (after_scheme && host && strcasecmp(after_scheme + strlen("://"), host) == 0))
        return 0;
    return error_set(err, "the request was made by a web page from elsewhere (Origin: %.200s)",
                     origin);
}

static bool is_own_name(const char *name, const char *own_name)
{
    struct address address;
    AUTO_FREE char *machine = host_name(false);
    return address_from_ip(&address, name, 0) || strcasecmp(name, "localhost") == 0 ||
           strcasecmp(name, machine) == 0 || (own_name && strcasecmp(name, own_name) == 0);
}

const char *origin_check_forwarding_header(const struct http_head *head)
{
    static const char *const names[] = { "Via", "Forwarded", "X-Forwarded-For", "X-Real-IP" };
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (http_header(head, names[i]))
            return names[i];
    }
    return NULL;
}

uint16_t origin_check_proxy_port(const struct http_head *head)
{
    const char *via = text_or(http_header(head, "Via"), "");
    char *rest = NULL;
    if (!text_starts_with(via, PROXY_VIA_START))
        return 0;
    unsigned long port = strtoul(via + strlen(PROXY_VIA_START), &rest, 10);
    return port <= UINT16_MAX && text_equal(rest, PROXY_VIA_END) ? (uint16_t)port : 0;
}

int origin_check_loopback(const struct http_head *head, const char *own_name, struct error *err)
{
    const char *host = http_header(head, "Host");
    AUTO_FREE char *name = NULL;
    uint16_t port;
    if (origin_check_forwarding_header(head))
        return error_set(err,
                         "the request has a %s header, so the owner of the calling socket is a "
                         "proxy and not the real caller; call directly, or authenticate otherwise",
                         origin_check_forwarding_header(head));
    if (!host || (address_split(host, 1, &name, &port, err) == 0 && is_own_name(name, own_name)))
        return 0;
    return error_set(err,
                     "the request is addressed to '%.200s', which is not a name of this host, so "
                     "it may come from a web page; address it to 127.0.0.1%s%s",
                     host, own_name ? " or " : "", own_name ? own_name : "");
}

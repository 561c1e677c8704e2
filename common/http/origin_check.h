/* A web page can make its reader's browser send requests, from a socket that the reader owns. These
 * checks keep such a page from acting in the reader's name. They also keep whoever calls through a
 * proxy on this host from acting as the proxy's user. */
#pragma once

#include "common/http/parser.h"

/* Refuses a request made by a page from anywhere but the server that it is sent to. */
int origin_check_same_origin(const struct http_head *head, struct error *err);
/* Checks a request whose sender is known only as the owner of a socket. Refuses a forwarded
 * request, and a Host that somebody else's DNS may have pointed here. It accepts addresses,
 * "localhost", this machine's name and `own_name`, which may be NULL. */
int origin_check_loopback(const struct http_head *head, const char *own_name, struct error *err);
/* The Via header that `masterctl proxy` adds is these two around the port that it listens on. */
#define PROXY_VIA_START "1.1 127.0.0.1:"
#define PROXY_VIA_END " (masterctl)"

/* Returns the port of the `masterctl proxy` that the request says it came through, or 0. */
uint16_t origin_check_proxy_port(const struct http_head *head);
/* Returns the name of a header which shows that the request has passed through a proxy, or NULL. */
const char *origin_check_forwarding_header(const struct http_head *head);

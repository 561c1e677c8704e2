/* A web page can make its reader's browser send requests, from a socket that the reader owns.
 * These checks keep such a page from acting in the reader's name, and likewise whoever
 * calls through a proxy on this host. */
#pragma once

#include "common/http/parser.h"

/* Refuses a request made by a page from anywhere but the server that it is sent to. */
int origin_check_same_origin(const struct http_head *head, struct error *err);
/* For a caller known only as the owner of a socket. Refuses a forwarded request, and a Host that a
 * stranger may have pointed here. Addresses, "localhost", this machine's name and `own_name`,
 * which may be NULL, will do. */
int check_loopback_request(const struct http_head *head, const char *own_name, struct error *err);
/* The name of a header which shows that the request has passed through a proxy; or NULL. */
const char *forwarding_header(const struct http_head *head);

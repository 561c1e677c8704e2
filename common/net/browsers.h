/* A web page can make its reader's browser send requests, from a socket that the reader owns.
 * These checks keep such a page from acting in the reader's name. */
#pragma once

#include "common/net/http_parse.h"

/* Refuses a request made by a page from anywhere but the server that it is sent to. */
int browser_check_origin(const struct http_head *head, struct error *err);
/* Refuses a name that a stranger may have pointed at this host. Addresses, "localhost", this
 * machine's name and `own_name`, which may be NULL, will do. */
int browser_check_host(const struct http_head *head, const char *own_name, struct error *err);

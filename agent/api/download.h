/* Sends an open file, reading off the loop and only as fast as the caller takes it. */
#pragma once

#include "common/http/server.h"

/* Sends only the first `size` bytes, so that a file that keeps growing has an end. Takes over `fd`.
 * `disposition` becomes the header Content-Disposition. */
void download_start(struct http_request *request, int fd, uint64_t size, const char *disposition);

/* The endpoints under /files, and the calls LIST_FILES and READ_FILE, which read from sandboxes. */
#pragma once

#include "agent/api/async_request.h"

void files_browse(struct http_request *request);
void files_read(struct http_request *request);
void files_download(struct http_request *request);
void files_debug(struct http_request *request);
async_response_fn files_fill_listing;
async_response_fn files_fill_content;

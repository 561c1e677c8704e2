/* The names under which /files knows a sandbox, and who may look into it. */
#pragma once

#include <sys/stat.h>

#include "agent/api/async_request.h"

struct served_path {
    const char *name;
    const struct run_view *view;
};

struct served_paths {
    struct served_path *items;
    size_t count;
};

/* Lists each name once, for all runs that the agent remembers, whoever they belong to. */
struct served_paths served_paths_list(struct async_request *async);

/* Each of the following returns -1 if it has refused the request. */

/* Calls fs_user_enter_sandbox for the sandbox that the request's `path` is in, if the caller may
 * read it. Sets *beneath to the rest of the path. */
int served_paths_visit(struct async_request *async, const char **beneath);
/* Opens a plain file or a directory in the sandbox that is being visited, following no link. */
int served_paths_open(struct async_request *async, int sandbox, const char *beneath,
                      struct stat *status);
/* Refuses the request with the status that fits the errno `problem`. */
int served_paths_fail(struct async_request *async, int problem);

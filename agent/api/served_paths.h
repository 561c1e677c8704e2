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

/* Each name once, for the runs that the agent remembers, whoever they belong to. */
struct served_paths served_paths(struct inquiry *inquiry);

/* Each of these returns -1 if it has refused the inquiry. */

/* sandbox_visit for the sandbox that the inquiry's `path` is in, if the caller may read it. */
int served_path_visit(struct inquiry *inquiry, const char **beneath);
/* While visiting: opens a plain file or a directory, through no link. */
int served_path_open(struct inquiry *inquiry, int sandbox, const char *beneath,
                     struct stat *status);
int served_path_fail(struct inquiry *inquiry, int problem); /* for an errno */

/* Gets a URI's bytes: from a path, by libcurl, or through the hadoop client. */
#pragma once

#include "common/base/error.h"

struct sources {
    const char *frameworks_home; /* may be empty */
    const char *hadoop;          /* the program */
};

enum { SOURCE_IS_DIRECTORY = 1 };

/* Writes to `out`, which is the sandbox's file `name`, and returns 0. The hadoop client can also
 * bring a directory, which then replaces that file, and the result is SOURCE_IS_DIRECTORY. */
int sources_read(const struct sources *sources, const char *uri, const char *name, int out,
                 struct error *err);

/* sources_read chooses among these, which are in download.c and hadoop.c. */
int sources_download(const char *url, int out, struct error *err);
int sources_hadoop_copy(const char *hadoop, const char *uri, const char *name, int out,
                        struct error *err);

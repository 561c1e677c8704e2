/* Gets a URI's bytes: from a path, by libcurl, or through the hadoop client. */
#pragma once

#include "common/base/error.h"

struct sources {
    const char *frameworks_home; /* may be empty */
    const char *hadoop;          /* the program */
};

int sources_read(const struct sources *sources, const char *uri, int out, struct error *err);

/* sources_read chooses among these, which are in download.c and hadoop.c. */
int sources_download(const char *url, int out, struct error *err);
int sources_hadoop_copy(const char *hadoop, const char *uri, int out, struct error *err);

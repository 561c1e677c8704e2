/* The rules for a command's URIs and for paths in a sandbox, which master, agent and fetcher share.
 * They look only at the text, and never at the disk. */
#pragma once

#include "common/base/error.h"
#include "common/codec/pb.h"

int uri_check(const CommandInfoURI *uri, struct error *err);
/* Skips the white space that a URI may begin with, as Mesos does. */
const char *uri_trim(const char *uri);
/* Returns the text after the last '/', with any query. */
const char *uri_last_part(const char *uri);
/* Returns where in the sandbox the file goes: `output_file`, or else the URI's last part. */
const char *uri_destination(const CommandInfoURI *uri);
/* Returns whether a person could expect the file to be unpacked, whether or not it will be. */
bool uri_resembles_archive(const CommandInfoURI *uri);
/* Returns the URI for messages and logs: of a bounded length, and without the password or the
 * query, which may be a signature. The caller frees it. */
char *uri_for_display(const char *uri);
/* Returns whether that path in a sandbox is where the task's own output goes. */
bool path_is_task_output(const char *path);
/* Returns whether the path is relative, ends in a name, and has no "..". */
bool path_stays_beneath(const char *path);

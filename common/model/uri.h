/* The rules for a command's URIs that master, agent and fetcher share. */
#pragma once

#include "common/base/error.h"
#include "common/codec/pb.h"

int uri_check(const CommandInfoURI *uri, struct error *err);
/* Where in the sandbox it goes: `output_file`, or else the text after the last '/'. */
const char *uri_destination(const CommandInfoURI *uri);
/* For messages and logs: without the password or the query, which may be a signature, and of a
 * bounded length. The caller frees it. */
char *uri_for_display(const char *uri);
/* Whether that path in a sandbox is where the task's own output goes. */
bool is_output_file(const char *path);
/* Whether it is relative, ends in a name, and has no "..". */
bool stays_beneath(const char *path);

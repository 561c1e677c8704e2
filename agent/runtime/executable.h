/* Finds out why a file cannot be executed. The kernel's errno often misleads: it is ENOENT for a
 * missing interpreter or loader too, and EACCES for a directory or a noexec mount. Everything here
 * uses the caller's rights and view of the files. */
#pragma once

#include "common/base/buf.h"

/* Adds the cause and its remedy to `cause`. Returns false, adding nothing, if the file is plainly
 * missing or has no fault that shows. */
bool executable_explain(const char *path, struct buf *cause);
/* Returns whether the file is text without a #! line, which by custom /bin/sh runs. */
bool executable_is_bare_script(const char *path);
/* Names the first directory on the way to `path` that the caller may not pass. Returns false if
 * there is none. */
bool executable_explain_closed_directory(const char *path, struct buf *cause);

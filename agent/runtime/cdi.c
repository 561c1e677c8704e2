#include "agent/runtime/cdi.h"

#include <glob.h>

#include "common/base/file.h"

bool cdi_mentions(const char *id)
{
    glob_t files = { 0 };
    bool found = false;
    glob("{/etc,/var/run}/cdi/*.{json,yaml}", GLOB_BRACE, NULL, &files);
    for (size_t i = 0; !found && i < files.gl_pathc; i++) {
        struct error unreadable;
        AUTO_FREE char *text = file_read_text(files.gl_pathv[i], &unreadable);
        found = text && strstr(text, CDI_KIND) && strstr(text, id);
    }
    globfree(&files);
    return found;
}

#include "agent/helpers/fetch/sources.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <strings.h>

#include "agent/helpers/fetch/files.h"
#include "common/base/text.h"

static int copy_path(const char *path, int out, struct error *err)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_NOCTTY | O_CLOEXEC);
    if (fd < 0)
        return error_sys(err, errno, "open it as %s", text_or(getenv("USER"), "the task's user"));
    return files_copy(fd, out, err);
}

static bool has_scheme(const char *uri, const char *scheme)
{
    return strncasecmp(uri, scheme, strlen(scheme)) == 0;
}

static int copy_file_url(const char *uri, int out, struct error *err)
{
    const char *path = uri + strlen("file:");
    if (has_scheme(uri, "file://localhost/"))
        path = uri + strlen("file://localhost");
    else if (has_scheme(uri, "file://"))
        path = uri + strlen("file://");
    return *path == '/' ? copy_path(path, out, err)
                        : error_set(err, "a file URL needs an absolute path, as in file:///tmp/x");
}

int sources_read(const struct sources *sources, const char *uri, const char *name, int out,
                 struct error *err)
{
    if (*uri == '/')
        return copy_path(uri, out, err);
    if (has_scheme(uri, "file:/"))
        return copy_file_url(uri, out, err);
    if (has_scheme(uri, "http://") || has_scheme(uri, "https://") || has_scheme(uri, "ftp://") ||
        has_scheme(uri, "ftps://"))
        return sources_download(uri, out, err);
    if (isalpha((unsigned char)*uri) && strstr(uri, "://"))
        return sources_hadoop_copy(sources->hadoop, uri, name, out, err);
    if (!*sources->frameworks_home)
        return error_set(err, "a relative path needs the agent's --frameworks_home");
    AUTO_FREE char *path = xasprintf("%s/%s", sources->frameworks_home, uri);
    return copy_path(path, out, err) < 0 ? error_wrap(err, "%s", path) : 0;
}

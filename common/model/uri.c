#include "common/model/uri.h"

#include "common/base/text.h"

enum { MAX_DISPLAY_LENGTH = 400 };

static const char SEPARATOR[] = "://";

const char *uri_trim(const char *uri)
{
    return uri + strspn(uri, " \t\n\r");
}

const char *uri_last_part(const char *uri)
{
    const char *slash = strrchr(uri, '/');
    return slash ? slash + 1 : uri_trim(uri);
}

const char *uri_destination(const CommandInfoURI *uri)
{
    return uri->output_file ? uri->output_file : uri_last_part(uri->value);
}

bool uri_resembles_archive(const CommandInfoURI *uri)
{
    static const char *const signs[] = { ".tar", ".tgz", ".tbz", ".txz", ".zip", ".gz",
                                         ".bz2", ".xz",  ".zst", ".7z",  ".rar" };
    AUTO_FREE char *path = xstrndup(uri->value, strcspn(uri->value, "?"));
    for (size_t i = 0; i < COUNT_OF(signs); i++) {
        if (strcasestr(uri_last_part(uri->value), signs[i]) ||
            strcasestr(uri_last_part(path), signs[i]) || strcasestr(uri_destination(uri), signs[i]))
            return true;
    }
    return false;
}

char *uri_for_display(const char *uri)
{
    uri = uri_trim(uri);
    const char *separator = strstr(uri, SEPARATOR);
    if (!separator)
        return text_shorten(uri, MAX_DISPLAY_LENGTH);
    const char *authority = separator + strlen(SEPARATOR);
    const char *at = memrchr(authority, '@', strcspn(authority, "/"));
    const char *rest = at ? at + 1 : authority;
    AUTO_FREE char *shown =
        xasprintf("%.*s%s%.*s%s", (int)(authority - uri), uri, at ? "...@" : "",
                  (int)strcspn(rest, "?"), rest, strchr(rest, '?') ? "?..." : "");
    return text_shorten(shown, MAX_DISPLAY_LENGTH);
}

bool path_stays_beneath(const char *path)
{
    AUTO_FREE char *copy = xstrdup(path);
    const char *part = "";
    for (char *rest = copy; rest;) {
        part = strsep(&rest, "/");
        if (text_equal(part, ".."))
            return false;
    }
    return *path != '/' && *part && !text_equal(part, ".");
}

bool path_is_task_output(const char *path)
{
    while (text_starts_with(path, "./"))
        path += 1 + strspn(path + 1, "/");
    return text_equal(path, "stdout") || text_equal(path, "stderr");
}

int uri_check(const CommandInfoURI *uri, struct error *err)
{
    AUTO_FREE char *shown = uri_for_display(uri->value);
    const char *separator = strstr(uri->value, SEPARATOR);
    if (separator && !strchr(separator + strlen(SEPARATOR), '/'))
        return error_set(err, "the URL '%s' has no path", shown);
    if (path_is_task_output(uri_destination(uri)))
        return error_set(
            err, "'%s' would replace the task's own output; give it another output_file", shown);
    if (path_stays_beneath(uri_destination(uri)))
        return 0;
    if (uri->output_file)
        return error_set(err, "output_file '%.255s' is not the name of a file within the sandbox",
                         uri->output_file);
    return error_set(err, "'%s' does not end in a file name; give it an output_file", shown);
}

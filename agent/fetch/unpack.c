#include "agent/fetch/unpack.h"

#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <unistd.h>

#include "agent/fetch/files.h"
#include "agent/fetch/progress.h"
#include "common/base/file.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "common/wire/uri.h"

enum {
    BLOCK_SIZE = 64 * KIB,
    SAFE_EXTRACTION = ARCHIVE_EXTRACT_TIME | ARCHIVE_EXTRACT_SECURE_SYMLINKS |
                      ARCHIVE_EXTRACT_SECURE_NODOTDOT | ARCHIVE_EXTRACT_SECURE_NOABSOLUTEPATHS
};

static const char GZIP_ENDING[] = ".gz";

static bool ends_with(const char *text, const char *ending)
{
    return strlen(text) > strlen(ending) &&
           text_equal(text + strlen(text) - strlen(ending), ending);
}

static bool holds_many_files(const char *name)
{
    static const char *const endings[] = { ".tar",     ".tgz", ".tar.gz", ".tbz2",
                                           ".tar.bz2", ".txz", ".tar.xz", ".zip" };
    for (size_t i = 0; i < COUNT_OF(endings); i++) {
        if (ends_with(name, endings[i]))
            return true;
    }
    return false;
}

bool is_archive(const char *name)
{
    return holds_many_files(name) || ends_with(name, GZIP_ENDING);
}

static int error_archive(struct error *err, struct archive *archive)
{
    return error_set(err, "%s", text_or(archive_error_string(archive), "it is damaged"));
}

static void on_progress(void *archive)
{
    progress_update(archive_filter_bytes(archive, 0), 0);
}

static int extract_entry(struct archive *archive, struct archive_entry *entry, struct error *err)
{
    const char *path = text_or(archive_entry_pathname(entry), "");
    mode_t type = archive_entry_filetype(entry);
    /* An entry for "." would change the permissions of the sandbox itself. */
    if (*path && type == AE_IFDIR && !path[strspn(path, "./")] && !strstr(path, ".."))
        return 0;
    if (is_output_file(path)) {
        say("the archive's %s is left out: that is where the task's output goes", path);
        return 0;
    }
    if (type == AE_IFCHR || type == AE_IFBLK)
        error_set(err, "it is a device");
    else if (archive_read_extract(archive, entry, SAFE_EXTRACTION) != ARCHIVE_OK)
        error_archive(err, archive);
    else
        return 0;
    return error_wrap(err, "the entry '%.300s'", path);
}

static int extract_all(struct archive *archive, struct error *err)
{
    archive_read_extract_set_progress_callback(archive, on_progress, archive);
    for (;;) {
        struct archive_entry *entry;
        int result = archive_read_next_header(archive, &entry);
        if (result == ARCHIVE_EOF)
            return 0;
        /* A warning is about a name in an unknown encoding, which is then taken as it is. */
        if (result != ARCHIVE_OK && result != ARCHIVE_WARN)
            return error_archive(err, archive);
        if (extract_entry(archive, entry, err) < 0)
            return -1;
        on_progress(archive);
    }
}

static int decompress(struct archive *archive, const char *name, struct error *err)
{
    struct archive_entry *entry;
    int result = archive_read_next_header(archive, &entry);
    if (result != ARCHIVE_OK && result != ARCHIVE_EOF)
        return error_archive(err, archive);
    if (archive_filter_code(archive, 0) != ARCHIVE_FILTER_GZIP)
        return error_set(err, "it is not in gzip format");
    AUTO_FREE char *plain_name = xstrndup(name, strlen(name) - strlen(GZIP_ENDING));
    AUTO_FREE char *chunk = xmalloc(BLOCK_SIZE);
    AUTO_CLOSE int out = sandbox_create_file(plain_name, err);
    while (out >= 0 && result != ARCHIVE_EOF) {
        ssize_t got = archive_read_data(archive, chunk, BLOCK_SIZE);
        if (got <= 0)
            return got < 0 ? error_archive(err, archive) : 0;
        if (write_all(out, chunk, (size_t)got) < 0)
            return error_sys(err, errno, "write %s", plain_name);
        on_progress(archive);
    }
    return out < 0 ? -1 : 0;
}

int unpack(int fd, const char *name, struct error *err)
{
    bool many = holds_many_files(name);
    struct archive *archive = archive_read_new();
    archive_read_support_filter_gzip(archive);
    if (many) {
        archive_read_support_filter_bzip2(archive);
        archive_read_support_filter_xz(archive);
        archive_read_support_format_tar(archive);
        archive_read_support_format_zip(archive);
    } else {
        archive_read_support_format_raw(archive);
        archive_read_support_format_empty(archive);
    }
    lseek(fd, 0, SEEK_SET);
    int result = archive_read_open_fd(archive, fd, BLOCK_SIZE) != ARCHIVE_OK
                     ? error_archive(err, archive)
                 : many ? extract_all(archive, err)
                        : decompress(archive, name, err);
    archive_read_free(archive);
    return result;
}

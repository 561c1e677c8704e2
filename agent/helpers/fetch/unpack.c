#include "agent/helpers/fetch/unpack.h"

#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <unistd.h>

#include "agent/helpers/fetch/decompress.h"
#include "agent/helpers/fetch/files.h"
#include "agent/helpers/fetch/progress.h"
#include "agent/helpers/fetch/zip_check.h"
#include "common/base/file.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "common/model/uri.h"

enum {
    BLOCK_SIZE = 64 * KIB,
    TAR_BLOCK = 512,
    MAX_LAYERS = 4,
    SAFE_EXTRACTION = ARCHIVE_EXTRACT_TIME | ARCHIVE_EXTRACT_SECURE_SYMLINKS |
                      ARCHIVE_EXTRACT_SECURE_NODOTDOT | ARCHIVE_EXTRACT_SECURE_NOABSOLUTEPATHS
};

static const char GZIP_ENDING[] = ".gz";

static bool ends_with(const char *text, const char *ending)
{
    return strlen(text) >= strlen(ending) &&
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

bool unpack_is_archive(const char *name)
{
    return holds_many_files(name) ||
           (ends_with(name, GZIP_ENDING) && !text_equal(basename(name), GZIP_ENDING));
}

static int error_archive(struct error *err, struct archive *archive)
{
    return error_set(err, "%s", text_or(archive_error_string(archive), "it is damaged"));
}

static void on_progress(void *archive)
{
    progress_update(archive_filter_bytes(archive, 0), 0);
}

/* Returns a copy without the leading slashes; or NULL if there are none. */
static char *without_root(const char *path)
{
    return path && *path == '/' ? xstrdup(text_or(path + strspn(path, "/"), ".")) : NULL;
}

/* As in Mesos and in tar, an absolute name is taken as one within the sandbox. */
static void make_relative(struct archive_entry *entry)
{
    AUTO_FREE char *path = without_root(archive_entry_pathname(entry));
    AUTO_FREE char *linked = without_root(archive_entry_hardlink(entry));
    if (path)
        archive_entry_copy_pathname(entry, path);
    if (linked)
        archive_entry_copy_hardlink(entry, linked);
}

static int extract_entry(struct archive *archive, struct archive_entry *entry, struct error *err)
{
    make_relative(entry);
    const char *path = text_or(archive_entry_pathname(entry), "");
    mode_t type = archive_entry_filetype(entry);
    /* An entry for "." would change the permissions of the sandbox itself. */
    if (*path && type == AE_IFDIR && !path[strspn(path, "./")] && !strstr(path, ".."))
        return 0;
    if (path_is_task_output(path)) {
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

static bool has_format(struct archive *archive, int format)
{
    return (archive_format(archive) & ARCHIVE_FORMAT_BASE_MASK) == format;
}

/* libarchive takes a tar file that is cut off between two entries for a whole one. */
static int check_tar_end(struct archive *archive, struct error *err)
{
    if (archive_filter_bytes(archive, 0) - archive_read_header_position(archive) < TAR_BLOCK)
        return error_set(err, "it is damaged: the tar archive is truncated, or has no end mark");
    return 0;
}

/* `fd` is -1 if the archive is compressed as a whole. */
static int extract_all(struct archive *archive, int fd, struct error *err)
{
    archive_read_extract_set_progress_callback(archive, on_progress, archive);
    for (bool is_first = true;; is_first = false) {
        struct archive_entry *entry;
        int result = archive_read_next_header(archive, &entry);
        if (is_first && fd >= 0 && has_format(archive, ARCHIVE_FORMAT_ZIP) &&
            zip_check(fd, err) < 0)
            return -1;
        if (result == ARCHIVE_EOF)
            return has_format(archive, ARCHIVE_FORMAT_TAR) ? check_tar_end(archive, err) : 0;
        /* A warning is about a name in an unknown encoding, which is then taken as it is. */
        if (result != ARCHIVE_OK && result != ARCHIVE_WARN)
            return error_archive(err, archive);
        if (extract_entry(archive, entry, err) < 0)
            return -1;
        on_progress(archive);
    }
}

/* Reads to the end, where the checksums are. With an `out` of -1 the data is dropped. */
static int copy_rest(struct reader *reader, int out, struct error *err)
{
    for (int64_t done = 0;;) {
        const void *block = NULL;
        ssize_t got = decompress_next(reader, &block, err);
        if (got <= 0)
            return (int)got;
        if (out >= 0 && write_all(out, block, (size_t)got) < 0)
            return error_sys(err, errno, "write its content");
        done += got;
        progress_update(done, 0);
    }
}

static int extract_compressed(struct reader *reader, struct error *err)
{
    struct archive *archive = archive_read_new();
    archive_read_support_format_tar(archive);
    archive_read_support_format_zip_streamable(archive);
    int result = decompress_attach(reader, archive) == ARCHIVE_OK ? extract_all(archive, -1, err)
                                                                  : error_archive(err, archive);
    archive_read_free(archive);
    /* The rest is read after a failure too, since damage to the stream is the better
     * explanation. */
    return copy_rest(reader, -1, err) < 0 ? -1 : result;
}

static int extract_uncompressed(int fd, struct error *err)
{
    struct archive *archive = archive_read_new();
    archive_read_support_format_tar(archive);
    archive_read_support_format_zip(archive);
    lseek(fd, 0, SEEK_SET);
    int result = archive_read_open_fd(archive, fd, BLOCK_SIZE) == ARCHIVE_OK
                     ? extract_all(archive, fd, err)
                     : error_set(err, "it is damaged, or is no archive: %s",
                                 text_or(archive_error_string(archive), "unknown format"));
    archive_read_free(archive);
    return result;
}

static int write_plain_file(struct reader *reader, const char *name, struct error *err)
{
    const char *last = basename(name);
    AUTO_FREE char *plain_name = xstrndup(last, strlen(last) - strlen(GZIP_ENDING));
    AUTO_CLOSE int out = files_create(plain_name, err);
    return out < 0 ? -1 : copy_rest(reader, out, err);
}

int unpack(int fd, const char *name, struct error *err)
{
    bool many = holds_many_files(name);
    struct reader *reader = decompress_open(fd);
    int layers = 0;
    /* Some web servers compress an archive that is compressed already. But a single file loses just
     * the layer that its name shows, since its content may be meant to stay compressed. */
    for (; layers < (many ? MAX_LAYERS : 1); layers++) {
        enum compression compression = decompress_detect(reader);
        if (compression == UNCOMPRESSED || (!many && compression != GZIP))
            break;
        reader = decompress_add_layer(reader);
    }
    int result;
    if (many)
        result = layers ? extract_compressed(reader, err) : extract_uncompressed(fd, err);
    else if (layers)
        result = write_plain_file(reader, name, err);
    else
        result = error_set(err, "it is not in gzip format");
    decompress_close(reader);
    return result;
}

/* masterctl backup and restore: copy the master's database to a file, and put such a copy back. */
#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/db/db.h"
#include "tools/masterctl/commands/commands.h"

static int exit_code_of(int result, const struct error *err)
{
    if (result < 0 && *err->text)
        say("%s", err->text);
    return result < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

static int fetch_database(struct ctl *ctl, int fd, const char *path, struct error *err)
{
    Backup *asked = MSG(Backup);
    for (uint64_t size = 1; asked->offset < size;) {
        const Frame *answer = ctl_ask(ctl, FRAME(BACKUP, .backup = asked), FRAME_BODY_BACKUP_PART);
        if (!answer)
            return -1;
        const BackupPart *part = answer->backup_part;
        if (!part->data.len)
            return error_set(err, "the master's copy ends too early");
        if (write_all(fd, part->data.data, part->data.len) < 0)
            return error_sys(err, errno, "write %s", path);
        size = part->size;
        *asked = *MSG(Backup, SET(id, part->id), SET(offset, asked->offset + part->data.len));
        arena_free(&ctl->answers);
    }
    say("copied the master's database, %s, to %s; its keys are apart, in tls/ of its work "
        "directory",
        format_size((int64_t)asked->offset).text, path);
    return 0;
}

int command_backup(struct ctl *ctl)
{
    ctl_parse(ctl, NULL, NULL, 1);
    const char *path = ctl->flags.operands.items[0];
    AUTO_DRAFT struct file_draft draft = { .fd = -1 };
    struct error err = { 0 };
    struct stat facts;
    if (text_equal(path, "-") && isatty(STDOUT_FILENO))
        ctl_usage_error(ctl, "a database is not for the screen; name a file");
    if (text_equal(path, "-"))
        return exit_code_of(fetch_database(ctl, STDOUT_FILENO, "stdout", &err), &err);
    if (lstat(path, &facts) == 0)
        ctl_usage_error(ctl, "%s exists; remove it, or name another file", path);
    bool failed = file_draft_begin(&draft, path, &err) < 0 ||
                  fetch_database(ctl, draft.fd, path, &err) < 0 ||
                  file_draft_finish(&draft, path, &err) < 0;
    return exit_code_of(failed ? -1 : 0, &err);
}

/* ---- Restoring */

/* Checks the header that SQLite's file format lays down. */
static int check_backup(int fd, const char *path, off_t *size, struct error *err)
{
    enum { PAGE_SIZE_AT = 4, PAGES_AT = 7, APPLICATION_AT = 17, WORDS = 25 };
    uint32_t header[WORDS];
    if (fd < 0)
        return error_sys(err, errno, "open %s", path);
    *size = lseek(fd, 0, SEEK_END);
    if (pread(fd, header, sizeof(header), 0) != sizeof(header) ||
        memcmp(header, "SQLite format 3", sizeof("SQLite format 3")) != 0 ||
        be32toh(header[APPLICATION_AT]) != MASTER_APPLICATION_ID)
        return error_set(err, "%s is not a Mezzo master's database", path);
    off_t whole = (off_t)(be32toh(header[PAGE_SIZE_AT]) >> 16) * be32toh(header[PAGES_AT]);
    if (*size < whole)
        return error_set(err, "%s is cut short: it has %s of %s", path, format_size(*size).text,
                         format_size(whole).text);
    return 0;
}

/* The write-ahead log is moved too: left behind, it would be replayed into the wrong database. */
static int set_aside(const char *database, struct error *err)
{
    static const char *const suffixes[] = { "", "-wal", "-shm" };
    AUTO_FREE char *aside = xasprintf("%s.before-%lld", database, (long long)clock_now().wall_ms);
    for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
        AUTO_FREE char *from = xasprintf("%s%s", database, suffixes[i]);
        AUTO_FREE char *to = xasprintf("%s%s", aside, suffixes[i]);
        int result = rename(from, to);
        if (result < 0 && errno != ENOENT)
            return error_sys(err, errno, "move %s aside", from);
        if (result == 0 && i == 0)
            say("the database that was there is now %s", to);
    }
    return 0;
}

/* The master removes the file once it has stored what follows from it. */
static int mark_restored(const char *work_dir, struct error *err)
{
    AUTO_FREE char *path = xasprintf("%s/" RESTORED_MARK, work_dir);
    return file_replace(path, "master.db was restored from a backup\n", 0644, err);
}

static int restore(const char *path, const char *work_dir, struct error *err)
{
    AUTO_FREE char *database = xasprintf("%s/master.db", work_dir);
    AUTO_DRAFT struct file_draft draft = { .fd = -1 };
    AUTO_CLOSE int source = open(path, O_RDONLY | O_CLOEXEC);
    AUTO_CLOSE int lock = -1;
    struct stat directory;
    off_t size = 0;
    if (check_backup(source, path, &size, err) < 0)
        return -1;
    if (stat(work_dir, &directory) < 0)
        return error_sys(err, errno, "find the work directory %s", work_dir);
    lock = lock_directory(work_dir, err);
    if (lock < 0)
        return error_wrap(err, "stop the master first");
    if (file_draft_begin(&draft, database, err) < 0)
        return -1;
    for (off_t at = 0; at < size;) {
        if (sendfile(draft.fd, source, &at, (size_t)(size - at)) <= 0)
            return error_sys(err, errno, "copy %s into %s", path, work_dir);
    }
    if (geteuid() == 0 && (fchown(draft.fd, directory.st_uid, directory.st_gid) < 0 ||
                           fchown(lock, directory.st_uid, directory.st_gid) < 0))
        return error_sys(err, errno, "give the copy to the owner of %s", work_dir);
    if (mark_restored(work_dir, err) < 0 || set_aside(database, err) < 0)
        return -1;
    return file_draft_finish(&draft, database, err);
}

int command_restore(struct ctl *ctl)
{
    static const struct flag flags[] = {
        { "work_dir", FLAG_PATH, 0, "/var/lib/mezzo/master", "The master's work directory." },
        { 0 },
    };
    const char *work_dir = NULL;
    struct error err;
    ctl_parse(ctl, flags, &work_dir, 1);
    int result = restore(ctl->flags.operands.items[0], work_dir, &err);
    AUTO_FREE char *keys = xasprintf("%s/tls", work_dir);
    if (result == 0 && access(keys, F_OK) < 0)
        say("warning: there is no %s; without the earlier CA, every agent and user must join again",
            keys);
    return exit_code_of(result, &err);
}

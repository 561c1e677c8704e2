#include "agent/shim/run_file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/shim/packet.h"
#include "common/base/file.h"
#include "common/base/text.h"

static const char HEADER[] = "mezzo-run 1\n";

static char *path_of(const char *run_id)
{
    return xasprintf("%s/%s", RUNS_DIRECTORY, run_id);
}

static char *note_path_of(const char *run_id)
{
    return xasprintf("%s/%c%s", RUNS_DIRECTORY, NOTE_PREFIX, run_id);
}

int run_file_open(const char *run_id)
{
    AUTO_FREE char *path = path_of(run_id);
    int fd = open(path, O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    if (fd < 0 || lseek(fd, 0, SEEK_END) > 0 || write_all(fd, HEADER, strlen(HEADER)) == 0)
        return fd;
    int problem = errno;
    unlink(path);
    close(fd);
    errno = problem;
    return -1;
}

static void parse_end(char *rest, struct run_facts *facts)
{
    facts->ended = true;
    facts->end.ending = (enum run_ending)strtol(rest, &rest, 10);
    facts->end.status = (int)strtol(rest, &rest, 10);
    facts->end.killed = strtol(rest, &rest, 10);
    facts->end.output_bytes = strtoull(rest, &rest, 10);
    facts->end.message = text_trim(rest);
}

void run_file_parse(int fd, struct run_facts *facts)
{
    /* The lock first: if the shim is gone by then, all that it wrote is there to be read. */
    struct flock lock = { .l_type = F_WRLCK };
    bool held = fcntl(fd, F_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
    *facts = (struct run_facts){ .shim = held ? lock.l_pid : 0 };
    if (pread(fd, facts->text, sizeof(facts->text) - 1, 0) < 0)
        return;
    for (char *rest = facts->text; rest && strchr(rest, '\n');) {
        char *line = strsep(&rest, "\n");
        if (text_starts_with(line, "spawned "))
            facts->task = (pid_t)strtol(line + strlen("spawned "), NULL, 10);
        else if (text_equal(line, "started"))
            facts->started = true;
        else if (text_starts_with(line, "ended ") && !facts->ended)
            parse_end(line + strlen("ended "), facts);
    }
}

int run_file_read(const char *run_id, struct run_facts *facts)
{
    AUTO_FREE char *path = path_of(run_id);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return -1;
    run_file_parse(fd, facts);
    return 0;
}

void run_file_remove(const char *run_id)
{
    AUTO_FREE char *path = path_of(run_id);
    AUTO_FREE char *note_path = note_path_of(run_id);
    unlink(note_path);
    unlink(path);
}

bool run_file_lock(int fd)
{
    return fcntl(fd, F_SETLK, &(struct flock){ .l_type = F_WRLCK }) == 0;
}

int run_file_note_spawned(int fd, pid_t pid)
{
    AUTO_FREE char *line = xasprintf("spawned %d\n", pid);
    return write_all(fd, line, strlen(line));
}

void run_file_note_started(int fd)
{
    write_all(fd, "started\n", strlen("started\n"));
}

void run_file_note_ended(int fd, const struct run_end *end)
{
    /* It begins with a newline as well, in case a crash of the machine left half a line. */
    AUTO_FREE char *line =
        xasprintf("\nended %d %d %d %" PRIu64 " %.1000s\n", end->ending, end->status, end->killed,
                  end->output_bytes, text_or(end->message, ""));
    for (char *c = line + 1; c[1]; c++)
        *c = (char)(*c == '\n' ? ' ' : *c);
    while (write_all(fd, line, strlen(line)) < 0)
        sleep(1);
}

void run_note_write(const char *run_id, const struct run_note *note)
{
    AUTO_FREE char *path = note_path_of(run_id);
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    if (fd >= 0)
        write_all(fd, note, sizeof(*note));
}

bool run_note_read(const char *run_id, struct run_note *note)
{
    AUTO_FREE char *path = note_path_of(run_id);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0 || read(fd, note, sizeof(*note)) != (ssize_t)sizeof(*note))
        return false;
    note->message[sizeof(note->message) - 1] = '\0';
    return true;
}

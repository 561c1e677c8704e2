#include "agent/runtime/run_file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/base/text.h"

enum { MAX_MESSAGE = 1000 };

static const char HEADER[] = "mezzo-run 1\n";

/* How each kind of line begins. The last two are whole lines. */
#define LINE_CGROUP "cgroup "
#define LINE_SPAWNED "spawned "
#define LINE_CONTAINER "container "
#define LINE_RESULT "result "
#define LINE_ENDED "ended "
#define LINE_SHARES_LIMITS "shares-limits"
#define LINE_STARTED "started"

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

static void parse_result(char *rest, struct run_end *end)
{
    end->failure = (enum run_failure)strtol(rest, &rest, 10);
    end->peak_memory = strtoll(rest, &rest, 10);
    end->cpu_ms = strtoll(rest, &rest, 10);
    end->had_input = strtol(rest, &rest, 10);
    end->input_bytes = strtoull(rest, &rest, 10);
    end->throttled_ms = strtoll(rest, &rest, 10);
}

static void parse_cgroup(char *rest, struct cgroup *cgroup)
{
    const char *name = strsep(&rest, " ");
    for (size_t i = 0; i < HIERARCHIES; i++) {
        if (text_equal(name, hierarchy_names[i]))
            cgroup->paths[i] = rest;
    }
}

static void parse_container(char *rest, struct run_facts *facts)
{
    facts->init = (pid_t)strtol(strsep(&rest, " "), NULL, 10);
    facts->container_id = text_or(strsep(&rest, " "), "");
    facts->address = text_or(rest, "");
}

void run_file_parse(int fd, struct run_facts *facts)
{
    /* The lock is tested first: if the shim is gone by then, all that it wrote is there to be
     * read. */
    struct flock lock = { .l_type = F_WRLCK };
    bool is_locked = fcntl(fd, F_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
    *facts = (struct run_facts){ .shim = is_locked ? lock.l_pid : 0 };
    /* The tail of the file is read, so that an end is found whatever damage comes before it. */
    struct stat status;
    off_t room = sizeof(facts->text) - 1;
    if (fstat(fd, &status) < 0)
        return;
    ssize_t got = pread(fd, facts->text, (size_t)room, MAX(status.st_size - room, 0));
    for (ssize_t i = 0; i < got; i++) {
        if (!facts->text[i])
            facts->text[i] = '\n';
    }
    for (char *rest = facts->text; rest && strchr(rest, '\n');) {
        char *line = strsep(&rest, "\n");
        if (text_starts_with(line, LINE_SPAWNED))
            facts->task = (pid_t)strtol(line + strlen(LINE_SPAWNED), NULL, 10);
        else if (text_starts_with(line, LINE_CGROUP))
            parse_cgroup(line + strlen(LINE_CGROUP), &facts->cgroup);
        else if (text_starts_with(line, LINE_CONTAINER))
            parse_container(line + strlen(LINE_CONTAINER), facts);
        else if (text_equal(line, LINE_SHARES_LIMITS))
            facts->cgroup.shares_limits = true;
        else if (text_starts_with(line, LINE_RESULT) && !facts->ended)
            parse_result(line + strlen(LINE_RESULT), &facts->end);
        else if (text_equal(line, LINE_STARTED))
            facts->started = true;
        else if (text_starts_with(line, LINE_ENDED) && !facts->ended)
            parse_end(line + strlen(LINE_ENDED), facts);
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

int run_file_record_cgroup(int fd, const struct cgroup *cgroup)
{
    AUTO_BUF struct buf lines = { 0 };
    for (size_t i = 0; i < HIERARCHIES; i++) {
        if (cgroup->paths[i])
            buf_printf(&lines, LINE_CGROUP "%s %s\n", hierarchy_names[i], cgroup->paths[i]);
    }
    buf_puts(&lines, cgroup->shares_limits ? LINE_SHARES_LIMITS "\n" : "");
    return write_all(fd, lines.data, lines.length);
}

int run_file_record_spawned(int fd, pid_t pid)
{
    AUTO_FREE char *line = xasprintf(LINE_SPAWNED "%d\n", pid);
    return write_all(fd, line, strlen(line));
}

int run_file_record_container(int fd, pid_t init, const char *id, const char *address)
{
    AUTO_FREE char *line = xasprintf(LINE_CONTAINER "%d %s %s\n", init, id, address);
    return write_all(fd, line, strlen(line));
}

void run_file_record_usage(int fd, int64_t peak_memory, int64_t cpu_ms)
{
    AUTO_FREE char *line =
        xasprintf(LINE_RESULT "0 %" PRId64 " %" PRId64 "\n", peak_memory, cpu_ms);
    write_all(fd, line, strlen(line));
}

void run_file_record_started(int fd)
{
    write_all(fd, LINE_STARTED "\n", strlen(LINE_STARTED "\n"));
}

void run_file_record_ended(int fd, const struct run_end *end)
{
    AUTO_FREE char *message = text_shorten(text_or(end->message, ""), MAX_MESSAGE);
    for (char *c = message; *c; c++) {
        if (*c == '\n')
            *c = ' ';
    }
    /* The text begins with a newline as well, in case a crash of the machine left half a line. */
    AUTO_FREE char *line = xasprintf("\n" LINE_RESULT "%d %" PRId64 " %" PRId64 " %d %" PRIu64
                                     " %" PRId64 "\n" LINE_ENDED "%d %d %d %" PRIu64 " %s\n",
                                     end->failure, end->peak_memory, end->cpu_ms, end->had_input,
                                     end->input_bytes, end->throttled_ms, end->ending, end->status,
                                     end->killed, end->output_bytes, message);
    while (write_all(fd, line, strlen(line)) < 0)
        sleep(1);
}

void run_file_write_note(const char *run_id, const struct run_note *note)
{
    AUTO_FREE char *path = note_path_of(run_id);
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    if (fd >= 0)
        write_all(fd, note, sizeof(*note));
}

bool run_file_read_note(const char *run_id, struct run_note *note)
{
    AUTO_FREE char *path = note_path_of(run_id);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    note->cannot_die = false;
    if (fd < 0 || read(fd, note, sizeof(*note)) < (ssize_t)offsetof(struct run_note, cannot_die))
        return false;
    note->message[sizeof(note->message) - 1] = '\0';
    return true;
}

#include "agent/runtime/program.h"

#include <errno.h>
#include <limits.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/runtime/executable.h"
#include "common/base/text.h"

/* Variables are set in order, so that a later one replaces an earlier. Those before KEY_IMAGE_ENV
 * do not replace the image's. */
static int set_variables(const struct packet *start)
{
    const char *image_env_position = packet_text_or_null(start, KEY_IMAGE_ENV);
    for (const char *variable = packet_first(start, KEY_ENV); variable;
         variable = packet_next(start, KEY_ENV, variable)) {
        if (image_env_position && variable < image_env_position) {
            AUTO_FREE char *name = xstrndup(variable, strcspn(variable, "="));
            if (getenv(name))
                continue;
        }
        if (putenv((char *)variable) != 0)
            return -1;
    }
    return 0;
}

int program_set_environment(const struct packet *start, const char *user, const char *home,
                            struct error *err)
{
    if (set_variables(start) < 0 || setenv("HOME", home, 0) < 0 || setenv("USER", user, 0) < 0 ||
        setenv("LOGNAME", user, 0) < 0)
        return error_sys(err, errno, "set the environment");
    return 0;
}

static const char *where_it_was_sought(const struct packet *start, const char *program)
{
    if (packet_text_or_null(start, KEY_IMAGE_ENV))
        return " in the image";
    if (*program == '/' || !strchr(program, '/'))
        return "";
    return packet_first(start, KEY_URI) ? ", relative to the task's sandbox"
                                        : ", relative to the task's empty sandbox";
}

/* The files that a program's name may stand for, in the order of PATH. */
struct candidates {
    const char **paths;
    size_t count;
};

static struct candidates find_candidates(const char *program, struct arena *arena)
{
    struct candidates found = { 0 };
    if (strchr(program, '/')) {
        ARENA_APPEND(arena, found.paths, found.count, program);
        return found;
    }
    for (char *rest = arena_strdup(arena, text_or(getenv("PATH"), "/bin:/usr/bin")); rest;) {
        const char *directory = strsep(&rest, ":");
        struct stat status;
        const char *path = arena_printf(arena, "%s/%s", *directory ? directory : ".", program);
        if (lstat(path, &status) == 0)
            ARENA_APPEND(arena, found.paths, found.count, path);
    }
    return found;
}

static const char *program_of(const struct packet *start, struct arena *arena)
{
    const char *program = packet_text(start, KEY_PROGRAM);
    struct stat status;
    if (packet_flag(start, KEY_SANDBOX_FIRST) && !strchr(program, '/') &&
        stat(program, &status) == 0 && S_ISREG(status.st_mode))
        return arena_printf(arena, "./%s", program);
    return program;
}

struct rlimit_item {
    int resource;
    struct rlimit value;
};

static struct rlimit_item parse_rlimit(const char *text)
{
    char *rest;
    struct rlimit_item item = { .resource = (int)strtol(text, &rest, 10) };
    item.value.rlim_cur = strtoull(rest, &rest, 10);
    item.value.rlim_max = strtoull(rest, &rest, 10);
    return item;
}

static int set_rlimits(const struct packet *start, struct error *err)
{
    for (const char *text = packet_first(start, KEY_RLIMIT); text;
         text = packet_next(start, KEY_RLIMIT, text)) {
        struct rlimit_item item = parse_rlimit(text);
        if (setrlimit((__rlimit_resource_t)item.resource, &item.value) < 0)
            return error_sys(err, errno, "set the limits of its rlimit_info");
    }
    return 0;
}

/* Works as execvp does, except that what is no shell script is never given to the shell.
 * `arguments` has a free place before its first. Returns the errno of the first candidate. */
static int try_candidates(struct candidates candidates, const char **arguments)
{
    int first_problem = ENOENT;
    for (size_t i = 0; i < candidates.count; i++) {
        const char *path = candidates.paths[i];
        execv(path, (char *const *)arguments);
        int problem = errno;
        if (problem == ENOEXEC && executable_is_bare_script(path)) {
            arguments[-1] = SHELL_PROGRAM;
            arguments[0] = path;
            execv(SHELL_PROGRAM, (char *const *)arguments - 1);
        }
        if (i == 0)
            first_problem = problem;
        if (problem != ENOENT && problem != EACCES)
            break;
    }
    return first_problem;
}

static void explain_failure(const char *program, struct candidates candidates, int problem,
                            struct buf *cause)
{
    if (problem == E2BIG) {
        buf_puts(cause, "its arguments and environment are too long for the kernel, which takes "
                        "at most 128K for each; pass large data in a file");
    } else if (problem == ETXTBSY) {
        buf_puts(cause, "some process still has it open for writing");
    } else if (!candidates.count || !executable_explain(candidates.paths[0], cause)) {
        buf_puts(cause, strerror(problem));
        if (problem == ENOENT && strchr(program, '\r'))
            buf_puts(cause, "; its name has a carriage return, as from a file with CRLF line ends");
        else if (problem == ENOENT && strchr(program, ' '))
            buf_puts(cause, "; no shell splits this name, so give the arguments separately");
    }
}

int program_execute(const struct packet *start, int helper, struct error *err)
{
    struct arena arena = { 0 };
    const char **words = NULL;
    size_t count = 0;
    ARENA_APPEND(&arena, words, count, NULL);
    for (const char *word = packet_first(start, KEY_ARG); word;
         word = packet_next(start, KEY_ARG, word))
        ARENA_APPEND(&arena, words, count, word);
    ARENA_APPEND(&arena, words, count, NULL);
    const char *program = program_of(start, &arena);
    if (!*program) {
        error_set(err, "its command has no `value`");
        return 0;
    }
    struct candidates candidates = find_candidates(program, &arena);
    /* The limits come last, since they may leave no room for anything but the exec. */
    if (set_rlimits(start, err) < 0)
        return 0;
    if (helper >= 0)
        fexecve(helper, (char *const *)words + 1, (char *const[]){ NULL });
    int problem = helper >= 0 ? errno : try_candidates(candidates, words + 1);
    AUTO_BUF struct buf cause = { 0 };
    explain_failure(program, candidates, problem, &cause);
    error_set(err, "execute '%.400s'%s: %s", program, where_it_was_sought(start, program),
              cause.data);
    return problem == ENOENT ? NOT_FOUND : CANNOT_EXECUTE;
}

/* ---- After the program has ended */

static bool explain_name(const char *name, struct arena *arena, struct buf *remark)
{
    AUTO_BUF struct buf cause = { 0 };
    struct candidates candidates = find_candidates(name, arena);
    if (!candidates.count || !executable_explain(candidates.paths[0], &cause))
        return false;
    buf_putc(remark, '\'');
    text_escape(remark, name, strnlen(name, NAME_MAX));
    buf_printf(remark, "' cannot be executed: %s", cause.data);
    return true;
}

/* Returns the first word of a simple command, after `exec` and any assignments; or NULL. */
static const char *command_name(char *command)
{
    while (command) {
        char *word = strsep(&command, " \t");
        if (!*word || strchr(word, '=') || text_lists("exec then else do", word))
            continue;
        word += strspn(word, "\"'");
        word[strcspn(word, "\"'")] = '\0';
        return word[strspn(word, ".")] ? word : NULL;
    }
    return NULL;
}

bool program_explain_exit(const struct packet *start, struct buf *remark)
{
    AUTO_ARENA struct arena arena = { 0 };
    const char *first = packet_first(start, KEY_ARG);
    const char *option = first ? packet_next(start, KEY_ARG, first) : NULL;
    if (explain_name(program_of(start, &arena), &arena, remark))
        return true;
    if (!text_equal(option, "-c"))
        return false;
    for (char *rest = arena_strdup(&arena, packet_next(start, KEY_ARG, option)); rest;) {
        const char *name = command_name(strsep(&rest, ";&|(\n"));
        if (name && explain_name(name, &arena, remark))
            return true;
    }
    return false;
}

int64_t program_cpu_limit_ms(const struct packet *start)
{
    int64_t limit_ms = INT64_MAX;
    for (const char *text = packet_first(start, KEY_RLIMIT); text;
         text = packet_next(start, KEY_RLIMIT, text)) {
        struct rlimit_item item = parse_rlimit(text);
        if (item.resource == RLIMIT_CPU && item.value.rlim_cur < INT32_MAX)
            limit_ms = (int64_t)item.value.rlim_cur * 1000;
    }
    return limit_ms;
}

void program_children_usage(int64_t *peak_memory, int64_t *cpu_ms)
{
    struct rusage usage = { 0 };
    getrusage(RUSAGE_CHILDREN, &usage);
    *peak_memory = usage.ru_maxrss * 1024;
    *cpu_ms = (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * 1000 +
              (usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1000;
}

#include "agent/runtime/program.h"

#include <errno.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/arena.h"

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

int program_execute(const struct packet *start, int helper, struct error *err)
{
    struct arena arena = { 0 };
    const char *program = packet_text(start, KEY_PROGRAM);
    const char **arguments = NULL;
    size_t count = 0;
    for (const char *word = packet_first(start, KEY_ARG); word;
         word = packet_next(start, KEY_ARG, word))
        ARENA_APPEND(&arena, arguments, count, word);
    ARENA_APPEND(&arena, arguments, count, NULL);
    if (!*program) {
        error_set(err, "its command has no `value`");
        return 0;
    }
    struct stat status;
    if (packet_flag(start, KEY_SANDBOX_FIRST) && !strchr(program, '/') &&
        stat(program, &status) == 0 && S_ISREG(status.st_mode))
        program = arena_printf(&arena, "./%s", program);
    if (helper >= 0)
        fexecve(helper, (char *const *)arguments, (char *const[]){ NULL });
    else
        execvp(program, (char *const *)arguments);
    int problem = errno;
    error_sys(err, problem, "execute '%s'%s", program, where_it_was_sought(start, program));
    return problem == ENOENT ? NOT_FOUND : CANNOT_EXECUTE;
}

void program_children_usage(int64_t *peak_memory, int64_t *cpu_ms)
{
    struct rusage usage = { 0 };
    getrusage(RUSAGE_CHILDREN, &usage);
    *peak_memory = usage.ru_maxrss * 1024;
    *cpu_ms = (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * 1000 +
              (usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1000;
}

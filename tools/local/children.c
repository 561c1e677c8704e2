#include "tools/local/children.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/base/users.h"
#include "common/client/destination.h"
#include "common/resources/convert.h"

enum { FIRST_TASK_PORT = 31000, TASK_PORTS = 1001 };

struct command_line {
    struct arena arena;
    const char **words;
    size_t count;
};

static void add(struct command_line *line, const char *format, ...) PRINTF_LIKE(2, 3);

static void add(struct command_line *line, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    AUTO_FREE char *word = xvasprintf(format, args);
    va_end(args);
    ARENA_APPEND(&line->arena, line->words, line->count, arena_strdup(&line->arena, word));
}

static struct command_line begin(const char *program, const struct local_options *options)
{
    struct command_line line = { 0 };
    AUTO_FREE char *path = path_beside_program(program);
    add(&line, "%s", path);
    add(&line, "--config=/dev/null");
    add(&line, "--logging_level=%s", options->logging_level);
    AUTO_FREE char *user = user_name_of(geteuid());
    if (user)
        add(&line, "--loopback_accounts=%s", user);
    if (geteuid() == 0)
        add(&line, "--root_submissions");
    return line;
}

/* The child gets its own process group, so that Ctrl-C reaches only us, and we can stop the
 * children in order. */
static pid_t spawn(struct command_line *line, int stop_signal, struct error *err)
{
    ARENA_APPEND(&line->arena, line->words, line->count, NULL);
    pid_t parent = getpid();
    pid_t pid = fork();
    if (pid == 0) {
        signal(SIGTTOU, SIG_IGN);
        if (setpgid(0, 0) == 0 && prctl(PR_SET_PDEATHSIG, stop_signal) == 0 && getppid() == parent)
            execv(line->words[0], (char *const *)line->words);
        say("cannot start %s: %s", line->words[0], strerror(errno));
        _exit(EXIT_FAILURE);
    }
    if (pid < 0)
        error_sys(err, errno, "start %s", line->words[0]);
    arena_free(&line->arena);
    return pid;
}

pid_t children_start_master(const struct local_options *options, struct error *err)
{
    struct command_line line = begin("mezzo-master", options);
    add(&line, "--work_dir=%s/master", options->work_dir);
    add(&line, "--socket=%s/%s", options->work_dir, SOCKET_NAME);
    add(&line, "--port=%" PRId64, options->port);
    add(&line, "--ip=127.0.0.1");
    add(&line, "--hostname=localhost");
    add(&line, "--private");
    return spawn(&line, SIGTERM, err);
}

/* The agents share one machine, so each gets its own part of the usual ports. */
static void add_resources(struct command_line *line, const struct local_options *options,
                          int64_t index)
{
    struct resource_list listed = { 0 };
    struct error checked_before;
    const char *text = text_or(options->resources, "");
    bool leave_alone = resource_text_is_json(text);
    resource_list_parse(&listed, text, NULL, &line->arena, &checked_before);
    for (size_t i = 0; i < listed.count; i++)
        leave_alone |= text_equal(listed.items[i]->name, "ports");
    int64_t share = TASK_PORTS / options->agents;
    int64_t first = FIRST_TASK_PORT + index * share;
    if (leave_alone)
        add(line, "--resources=%s", text);
    else
        add(line, "--resources=%s\nports:[%" PRId64 "-%" PRId64 "]", text, first,
            first + share - 1);
}

pid_t children_start_agent(const struct local_options *options, int64_t index, int64_t master_port,
                           const char *token_file, struct error *err)
{
    struct command_line line = begin("mezzo-agent", options);
    AUTO_FREE char *ip = xasprintf("127.0.0.%" PRId64, index + 1);
    add(&line, "--work_dir=%s/agent%" PRId64, options->work_dir, index + 1);
    add(&line, "--master=127.0.0.1:%" PRId64, master_port);
    add(&line, "--join_token=file://%s", token_file);
    add(&line, "--ip=%s", ip);
    add(&line, "--hostname=%s", index ? ip : "localhost");
    add(&line, "--port=%" PRId64, options->port ? options->port + 1 + index : 0);
    add(&line, "--attributes=%s", text_or(options->attributes, ""));
    if (options->isolation)
        add(&line, "--isolation=%s", options->isolation);
    add_resources(&line, options, index);
    return spawn(&line, SIGUSR1, err);
}

/* masterctl run: its flags, its signals and its exit code. The framework itself is in
 * tools/masterctl/run/scheduler.h. */
#include <ctype.h>
#include <inttypes.h>
#include <signal.h>
#include <unistd.h>

#include "common/model/container_info.h"
#include "common/model/uri.h"
#include "tools/masterctl/commands/commands.h"
#include "tools/masterctl/lib/task_size.h"
#include "tools/masterctl/lib/volumes.h"
#include "tools/masterctl/run/image.h"
#include "tools/masterctl/run/scheduler.h"
#include "tools/masterctl/run/stdin_reader.h"

enum { MAX_NAME = 64 };

struct options {
    int64_t count;
    int64_t retries;
    const char *user;
    const char *name;
    const char *image;
    bool pull;
    bool image_root;
    bool wants_credential;
    struct flag_list env;
    struct flag_list uris;
    struct flag_list volumes;
    int64_t grace_ms;
    int64_t time_limit_ms;
    double cpu_limit;
    int64_t mem_limit;
    bool passes_input;
    bool quiet;
};

#define OPTION(member) offsetof(struct options, member)

static const struct flag run_flags[] = {
    { "count", FLAG_INTEGER, OPTION(count), "1",
      "Run this many tasks. Each finds its index, from 0, in MEZZO_TASK_INDEX.", .minimum = 1,
      .alias = "n" },
    { "retries", FLAG_INTEGER, OPTION(retries), "0",
      "Run a task again up to this many times if it fails, on another host if there is one." },
    { "user", FLAG_TEXT, OPTION(user), NULL, "Run as this user. Only an operator may name another.",
      .minimum = 1 },
    { "env", FLAG_LIST, OPTION(env), NULL,
      "Set NAME=VALUE for the task; just NAME passes on the value here. May be repeated." },
    { "uri", FLAG_LIST, OPTION(uris), NULL,
      "Fetch URI[,executable][,cache][,no-extract][,as=NAME] into the sandbox first, and unpack it "
      "if it is an archive. A path is read on the agent. May be repeated." },
    { "image", FLAG_TEXT, OPTION(image), NULL,
      "Run in this container image. Without a COMMAND, the image's own is run.", .minimum = 1 },
    { "pull", FLAG_BOOL, OPTION(pull), NULL, "Pull the image even if the agent has it." },
    { "image_root", FLAG_BOOL, OPTION(image_root), NULL,
      "Start as root of the image, as nginx and postgres expect. On the host that root is you." },
    { "credential", FLAG_BOOL, OPTION(wants_credential), NULL,
      "Let a task in an image call the master, as one on the host always may." },
    { "volume", FLAG_LIST, OPTION(volumes), NULL,
      "With --image, mount a path of the agent's, as /HOST:CONTAINER[:ro]. Or use a persistent "
      "volume of the role, as ID[:PATH[:ro]], where PATH is within the sandbox. May be repeated." },
    { "name", FLAG_TEXT, OPTION(name), NULL,
      "The task's name, with which its id begins. By default the program's." },
    { "grace", FLAG_DURATION, OPTION(grace_ms), "3s",
      "When it is killed, the time between SIGTERM and SIGKILL." },
    { "time_limit", FLAG_DURATION, OPTION(time_limit_ms), NULL,
      "Kill a task that runs for this long.", .minimum = 1 },
    { "cpu_limit", FLAG_NUMBER, OPTION(cpu_limit), NULL,
      "Cap each task at so many processors. Otherwise it may use any that are idle." },
    { "mem_limit", FLAG_MEGABYTES, OPTION(mem_limit), NULL,
      "Let each task use up to this much, rather than just --mem, at its own risk.", .minimum = 1 },
    { "stdin", FLAG_BOOL, OPTION(passes_input), "true",
      "Pass standard input on to the task, if there is just one. --no-stdin leaves it unread." },
    { "quiet", FLAG_BOOL, OPTION(quiet), NULL,
      "Show the tasks' output and any failures, but no progress or notes.", .alias = "q" },
    { 0 },
};

static const char *checked_text(const struct ctl *ctl, const char *text)
{
    if (!text_is_valid(text, strlen(text)))
        ctl_usage_error(
            ctl, "'%s' is not valid UTF-8, which a task's command and environment must be", text);
    return text;
}

static void add_variable(Environment *environment, const char *name, const char *value,
                         struct arena *arena)
{
    PB_APPEND(arena, environment, variables,
              ARENA_MSG(arena, EnvironmentVariable, .name = name, .value = value));
}

static Environment *describe_environment(struct ctl *ctl, const struct options *options)
{
    struct arena *arena = &ctl->flags.arena;
    Environment *environment = ARENA_MSG(arena, Environment);
    add_variable(environment, "MEZZO_TASK_INDEX", "", arena);
    add_variable(environment, "MEZZO_TASK_COUNT", arena_printf(arena, "%" PRId64, options->count),
                 arena);
    if (options->wants_credential)
        add_variable(environment, CREDENTIAL_WANTED_VARIABLE, "1", arena);
    for (size_t i = 0; i < options->env.count; i++) {
        char *assigned = arena_strdup(arena, options->env.items[i]);
        const char *name = strsep(&assigned, "=");
        const char *value = assigned ? assigned : getenv(name);
        if (!*name || !value)
            ctl_usage_error(
                ctl, "--env=%s: expected NAME=VALUE, or the name of a variable that is set here",
                options->env.items[i]);
        add_variable(environment, name, checked_text(ctl, value), arena);
    }
    return environment;
}

static bool take_uri_option(CommandInfoURI *uri, const char *word)
{
    if (text_equal(word, "executable"))
        uri->has_executable = uri->executable = true;
    else if (text_equal(word, "cache"))
        uri->has_cache = uri->cache = true;
    else if (text_equal(word, "no-extract") || text_equal(word, "no_extract"))
        uri->extract = false;
    else if (text_starts_with(word, "as="))
        uri->output_file = word + strlen("as=");
    else
        return false;
    return true;
}

/* Options are taken from the end, since a URI may hold commas too. */
static CommandInfoURI *describe_uri(struct ctl *ctl, const char *given)
{
    struct arena *arena = &ctl->flags.arena;
    char *text = arena_strdup(arena, uri_trim(given));
    CommandInfoURI *uri = ARENA_MSG(arena, CommandInfoURI, .value = text, SET(extract, true));
    for (char *comma = strrchr(text, ','); comma; comma = strrchr(text, ',')) {
        if (!take_uri_option(uri, comma + 1))
            break;
        *comma = '\0';
    }
    /* A relative path is made absolute, for a file system that this machine shares with the
     * agents. */
    AUTO_FREE char *here = *text != '/' && access(text, F_OK) == 0 ? getcwd(NULL, 0) : NULL;
    if (here)
        uri->value = checked_text(ctl, arena_printf(arena, "%s/%s", here, text));
    else if (!strstr(text, "://") && strchr(text, ',') && access(text, F_OK) < 0)
        say("--uri: '%s' is taken as part of the path; the options are executable, cache, "
            "no-extract and as=NAME",
            strrchr(text, ',') + 1);
    else if (*text && *text != '/' && !strstr(text, "://"))
        say("--uri: there is no %s here, so the agent will look in its --frameworks_home", text);
    struct error err;
    if (uri_check(uri, &err) < 0)
        ctl_usage_error(ctl, "--uri: %s", err.text);
    /* The fetcher warns of each file that it cannot extract, which for a script would be noise. */
    uri->extract = uri->extract && uri_resembles_archive(uri);
    return uri;
}

static DurationInfo *describe_duration(int64_t ms, struct arena *arena)
{
    return ARENA_MSG(arena, DurationInfo, .nanoseconds = MIN(ms, 3650LL * DAY_MS) * 1000000);
}

static void add_limit(TaskInfo *task, const char *name, double value, struct arena *arena)
{
    if (value > 0)
        PB_APPEND(arena, task, limits,
                  ARENA_MSG(arena, TaskInfoLimitsEntry, .key = name,
                            .value = ARENA_MSG(arena, ValueScalar, .value = value)));
}

static TaskInfo *describe_task(struct ctl *ctl, const struct options *options)
{
    struct arena *arena = &ctl->flags.arena;
    const struct flag_list *words = &ctl->flags.operands;
    for (size_t i = 0; i < words->count; i++)
        checked_text(ctl, words->items[i]);
    const char *program = words->count ? words->items[0] : options->image;
    if (!program)
        ctl_usage_error(ctl, "run needs COMMAND [ARG...]");
    if (options->pull && !options->image)
        ctl_usage_error(ctl, "--pull needs --image");
    if (options->image_root && !options->image)
        ctl_usage_error(ctl, "--image_root needs --image");
    const char *slash = strrchr(program, '/');
    CommandInfo *command =
        ARENA_MSG(arena, CommandInfo, SET(shell, false), .value = words->count ? program : NULL,
                  .arguments = words->items, .n_arguments = words->count,
                  .environment = describe_environment(ctl, options));
    for (size_t i = 0; i < options->uris.count; i++)
        PB_APPEND(arena, command, uris, describe_uri(ctl, options->uris.items[i]));
    TaskInfo *task = ARENA_MSG(
        arena, TaskInfo, .name = text_or(options->name, slash ? slash + 1 : program),
        .container = options->image ? image_describe(ctl, options->image, options->pull) : NULL,
        .labels = options->image_root ? image_root_labels(ctl) : NULL,
        .task_id = ARENA_MSG(arena, TaskID, .value = ""),
        .agent_id = ARENA_MSG(arena, AgentID, .value = ""), .command = command,
        .kill_policy = ARENA_MSG(arena, KillPolicy,
                                 .grace_period = describe_duration(options->grace_ms, arena)),
        .max_completion_time =
            options->time_limit_ms ? describe_duration(options->time_limit_ms, arena) : NULL);
    for (size_t i = 0; i < options->volumes.count; i++) {
        if (image_is_host_volume(options->volumes.items[i]))
            image_add_volume(ctl, task->container, options->volumes.items[i]);
    }
    add_limit(task, "cpus", options->cpu_limit, arena);
    add_limit(task, "mem", (double)options->mem_limit / MIB, arena);
    return task;
}

/* Returns a prefix that is unique in the whole cluster, and safe to paste into a shell. */
static const char *make_id_prefix(const char *name, struct arena *arena)
{
    char *prefix =
        arena_printf(arena, "%.*s-%08x", MAX_NAME, text_or(name, "task"), (uint32_t)random_seed());
    for (char *c = prefix; *c; c++) {
        if ((unsigned char)*c > 0x7f ||
            (!isalnum((unsigned char)*c) && (c == prefix || !strchr("-.", *c))))
            *c = '_';
    }
    return prefix;
}

static void on_signal(evutil_socket_t number, short what UNUSED, void *argument)
{
    struct scheduler *scheduler = argument;
    if (scheduler->is_cancelled) {
        /* A second signal exits at once, even if stdout is stuck. The master kills a framework's
         * tasks when it leaves. */
        master_connection_send(mezzo_connection(scheduler->mezzo),
                               FRAME(GOODBYE, .goodbye = MSG(Empty)));
        master_connection_flush(mezzo_connection(scheduler->mezzo));
        progress_clear_line(&scheduler->progress);
        _exit(SIGNAL_EXIT_BASE + number);
    }
    /* These messages avoid progress_note, which would wait for a stdout that is stuck. */
    progress_clear_line(&scheduler->progress);
    if (scheduler->progress.running && !scheduler->progress.quiet)
        say("killing %" PRIu64 " task%s; press Ctrl-C again to leave without waiting",
            scheduler->progress.running, plural(scheduler->progress.running));
    else if (scheduler->draining && !scheduler->progress.quiet)
        say("copying the rest of the output; press Ctrl-C again to leave without it");
    scheduler_cancel(scheduler, SIGNAL_EXIT_BASE + number);
}

static int run_to_end(struct scheduler *scheduler)
{
    struct signal_handlers signals = { 0 };
    struct event_base *base = mezzo_event_base(scheduler->mezzo);
    signal_handle(&signals, base, SIGINT, on_signal, scheduler);
    signal_handle(&signals, base, SIGTERM, on_signal, scheduler);
    if (signal(SIGHUP, SIG_IGN) != SIG_IGN) /* under nohup it stays ignored */
        signal_handle(&signals, base, SIGHUP, on_signal, scheduler);
    scheduler_start(scheduler);
    if (mezzo_run(scheduler->mezzo) < 0) {
        progress_error(&scheduler->progress, "%s", mezzo_error());
        scheduler->exit_code = EXIT_FAILURE;
    }
    signal_handlers_free(&signals);
    scheduler_look_for_input(scheduler);
    if (scheduler->exit_code)
        return scheduler->exit_code;
    return scheduler->progress.finished == scheduler->progress.total && !scheduler->lacks_output
               ? EXIT_SUCCESS
               : EXIT_FAILURE;
}

static void add_capability(FrameworkInfo *info, FrameworkInfoCapabilityType type,
                           struct arena *arena)
{
    PB_APPEND(arena, info, capabilities,
              ARENA_MSG(arena, FrameworkInfoCapability, SET(type, type)));
}

static struct mezzo *create_framework(struct scheduler *scheduler, const char *user,
                                      const char *role)
{
    AUTO_ARENA struct arena arena = { 0 };
    FrameworkInfo *info =
        MSG(FrameworkInfo, .user = text_or(user, ""), .role = role,
            .name = arena_printf(&arena, "masterctl run %s", scheduler->id_prefix));
    add_capability(info, FRAMEWORK_INFO_CAPABILITY_TYPE_RESERVATION_REFINEMENT, &arena);
    add_capability(info, FRAMEWORK_INFO_CAPABILITY_TYPE_SHARED_RESOURCES, &arena);
    if (resources_amount(&scheduler->size, "gpus") > 0)
        add_capability(info, FRAMEWORK_INFO_CAPABILITY_TYPE_GPU_RESOURCES, &arena);
    struct mezzo *mezzo = mezzo_create(info, scheduler_on_event, scheduler);
    if (!mezzo)
        say("%s", mezzo_error());
    return mezzo;
}

static void constrain(struct mezzo *mezzo, const char *role,
                      SchedulerOfferConstraintsRoleConstraints *constraints)
{
    SchedulerOfferConstraintsRoleConstraintsEntry *entry =
        MSG(SchedulerOfferConstraintsRoleConstraintsEntry, .key = role, .value = constraints);
    if (constraints)
        mezzo_use_constraints(mezzo, MSG(SchedulerOfferConstraints, .role_constraints = &entry,
                                         .n_role_constraints = 1));
}

int command_run(struct ctl *ctl)
{
    struct task_size task_size = { 0 };
    struct options options = { 0 };
    ctl->flags.groups[0] = (struct flag_group){ .flags = task_size_flags,
                                                .target = &task_size,
                                                .command_line_only = true };
    ctl_parse(ctl, run_flags, &options, CTL_COMMAND_LINE);
    const TaskInfo *task = describe_task(ctl, &options);
    if (options.image && !image_constrain(ctl, &task_size))
        return EXIT_FAILURE;
    SchedulerOfferConstraintsRoleConstraints *constraints = task_size_constraints(ctl, &task_size);
    bool has_input = options.passes_input && stdin_reader_has_input();
    struct scheduler scheduler = { .task = task,
                                   .has_input = has_input && options.count == 1,
                                   .ignores_input = has_input && options.count > 1,
                                   .id_prefix = make_id_prefix(task->name, &ctl->flags.arena),
                                   .size = task_size_resources(ctl, &task_size),
                                   .retries = options.retries,
                                   .progress = { .total = (uint64_t)options.count,
                                                 .quiet = options.quiet } };
    bool has_volumes = true;
    for (size_t i = 0; has_volumes && i < options.volumes.count; i++)
        has_volumes =
            image_is_host_volume(options.volumes.items[i]) ||
            volumes_add_to(ctl, task_size.role, options.volumes.items[i], &scheduler.size);
    scheduler.mezzo =
        has_volumes ? create_framework(&scheduler, options.user, task_size.role) : NULL;
    int exit_code = EXIT_FAILURE;
    if (scheduler.mezzo) {
        mezzo_set_master(scheduler.mezzo, ctl->master);
        mezzo_set_client_file(scheduler.mezzo, ctl->client_file);
        mezzo_set_notice_handler(scheduler.mezzo, scheduler_on_notice);
        constrain(scheduler.mezzo, task_size.role, constraints);
        exit_code = run_to_end(&scheduler);
    }
    scheduler_free(&scheduler);
    progress_finish(&scheduler.progress);
    mezzo_destroy(scheduler.mezzo);
    return exit_code;
}

/* mezzo-local: a master and agents on this machine, for one user, until it is interrupted. */
#include <inttypes.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/client/master_connection.h"
#include "common/resources/convert.h"
#include "tools/local/children.h"

enum { MAX_AGENTS = 100, RECHECK_MS = 10, FRAMEWORK_GRACE_MS = 2 * SECOND_MS, PORT_NOT_GIVEN = -1 };

#define OPTION(member) offsetof(struct local_options, member)

static const struct flag local_flags[] = {
    { "work_dir", FLAG_PATH, OPTION(work_dir), NULL,
      "Where state, sandboxes and the socket go. By default mezzo-local-UID in the temporary "
      "directory, where masterctl looks." },
    { "port", FLAG_PORT, OPTION(port), NULL,
      "The master's port; the agents take the next ones. 0 picks free ones. By default 5050, if "
      "that is free." },
    { "agents", FLAG_INTEGER, OPTION(agents), "1", "How many agents to start.", .minimum = 1 },
    { "resources", FLAG_TEXT, OPTION(resources), NULL,
      "Each agent's resources, such as 'cpus:4;mem:4096'. By default the whole machine's." },
    { "attributes", FLAG_TEXT, OPTION(attributes), NULL,
      "Each agent's attributes, such as 'rack:a'." },
    { "isolation", FLAG_TEXT, OPTION(isolation), NULL,
      "For the agents. 'none' lets tasks use more than they ask for." },
    { "logging_level", FLAG_TEXT, OPTION(logging_level), "WARNING",
      "For the daemons: DEBUG, INFO, WARNING or ERROR." },
    { 0 },
};

struct cluster {
    struct local_options options;
    bool is_in_usual_place;
    struct event_base *base;
    struct destination destination;
    struct master_connection *connection;
    struct event *recheck;
    int64_t master_port;
    pid_t master;
    pid_t agents[MAX_AGENTS];
    int64_t master_stop_ms; /* 0 until the last agent has exited */
    bool stopping;
    bool failed;
};

static void on_framework_list(void *argument, const Frame *answer)
{
    struct cluster *cluster = argument;
    for (size_t i = 0;
         answer && answer->body_case == FRAME_BODY_LISTING && i < answer->listing->n_frameworks;
         i++) {
        const char *state = answer->listing->frameworks[i]->state;
        if (text_equal(state, "connected") || text_equal(state, "suppressed"))
            return;
    }
    cluster->master_stop_ms = clock_monotonic_ms();
}

/* The master is stopped after the agents: they kill their tasks, and need it to tell the
 * frameworks. Those get a moment to leave, since one that loses its master waits for it. */
static void go_on_stopping(struct cluster *cluster)
{
    for (size_t i = 0; i < MAX_AGENTS; i++) {
        if (cluster->agents[i] > 0)
            return;
    }
    if (!cluster->master_stop_ms)
        cluster->master_stop_ms = clock_monotonic_ms() + FRAMEWORK_GRACE_MS;
    if (cluster->master <= 0) {
        event_base_loopbreak(cluster->base);
    } else if (clock_monotonic_ms() >= cluster->master_stop_ms ||
               !master_connection_is_up(cluster->connection)) {
        kill(cluster->master, SIGTERM);
    } else {
        master_connection_request(
            cluster->connection,
            FRAME(LIST, .list = MSG(ListRequest, .kind = LIST_REQUEST_KIND_FRAMEWORKS)),
            on_framework_list, cluster);
        event_after(cluster->recheck, RECHECK_MS);
    }
}

static void stop(struct cluster *cluster)
{
    for (size_t i = 0; i < MAX_AGENTS; i++) {
        if (cluster->agents[i] > 0)
            kill(cluster->agents[i], cluster->stopping ? SIGTERM : SIGUSR1);
    }
    cluster->stopping = true;
    go_on_stopping(cluster);
}

static void fail(struct cluster *cluster, const char *message)
{
    if (cluster->stopping)
        return;
    say("%s", message);
    cluster->failed = true;
    stop(cluster);
}

static void on_interrupt(CALLBACK_OF(cluster))
{
    stop(cluster);
}

static void on_child(CALLBACK_OF(argument))
{
    struct cluster *cluster = argument;
    for (pid_t pid; (pid = waitpid(-1, NULL, WNOHANG)) > 0;) {
        bool is_master = pid == cluster->master;
        if (is_master)
            cluster->master = 0;
        for (size_t i = 0; i < MAX_AGENTS; i++) {
            if (cluster->agents[i] == pid)
                cluster->agents[i] = 0;
        }
        fail(cluster,
             is_master ? "the master has exited; stopping" : "an agent has exited; stopping");
    }
    if (cluster->stopping)
        go_on_stopping(cluster);
}

static void on_agent_list(void *argument, const Frame *answer)
{
    struct cluster *cluster = argument;
    int64_t connected = 0;
    for (size_t i = 0;
         answer && answer->body_case == FRAME_BODY_LISTING && i < answer->listing->n_agents; i++) {
        if (text_equal(answer->listing->agents[i]->state, "connected"))
            connected++;
    }
    if (connected < cluster->options.agents) {
        event_after(cluster->recheck, RECHECK_MS);
        return;
    }
    printf("Ready: a master on localhost:%" PRId64 " and %" PRId64
           " agent%s, in %s.\nIn another terminal:\n",
           cluster->master_port, connected, plural((size_t)connected), cluster->options.work_dir);
    if (!cluster->is_in_usual_place)
        printf("    export MEZZO_MASTER=%s\n", cluster->destination.name);
    printf("    masterctl run -- id\nCtrl-C stops the cluster and its tasks.\n");
    fflush(stdout);
}

static void on_recheck(CALLBACK_OF(argument))
{
    struct cluster *cluster = argument;
    if (cluster->stopping)
        go_on_stopping(cluster);
    else if (master_connection_is_up(cluster->connection))
        master_connection_request(
            cluster->connection,
            FRAME(LIST, .list = MSG(ListRequest, .kind = LIST_REQUEST_KIND_AGENTS)), on_agent_list,
            cluster);
}

static void on_token(void *argument, const Frame *answer)
{
    struct cluster *cluster = argument;
    struct error err;
    if (!answer || answer->body_case != FRAME_BODY_TOKEN || cluster->stopping) {
        fail(cluster, "the master gave no join token");
        return;
    }
    AUTO_FREE char *path = xasprintf("%s/join_token", cluster->options.work_dir);
    bool failed = file_replace(path, answer->token->token, 0600, &err) < 0;
    for (int64_t i = 0; !failed && i < cluster->options.agents; i++) {
        cluster->agents[i] =
            children_start_agent(&cluster->options, i, cluster->master_port, path, &err);
        failed = cluster->agents[i] < 0;
    }
    if (failed)
        fail(cluster, err.text);
    event_after(cluster->recheck, RECHECK_MS);
}

static void on_up(void *argument, const Welcome *welcome)
{
    struct cluster *cluster = argument;
    if (cluster->master_port)
        return;
    cluster->master_port = welcome->master->port;
    master_connection_request(
        cluster->connection,
        FRAME(CREATE_TOKEN, .create_token = MSG(CreateToken, .lifetime_ms = HOUR_MS)), on_token,
        cluster);
}

static void on_frame(void *context UNUSED, const Frame *frame)
{
    if (frame->body_case == FRAME_BODY_NOTICE)
        say("%s", frame->notice->message);
}

static void on_down(void *cluster, const struct master_connection_failure *failure)
{
    if (failure->code)
        fail(cluster, failure->message);
}

static bool usual_ports_are_free(int64_t agents)
{
    for (int64_t port = MASTER_PORT; port <= MASTER_PORT + agents; port++) {
        struct address address;
        struct error in_use;
        address_from_ip(&address, "127.0.0.1", (uint16_t)port);
        AUTO_CLOSE int probe = listen_tcp(&address, &in_use);
        if (probe < 0)
            return false;
    }
    return true;
}

static int check_options(const struct flag_set *flags, const struct local_options *options,
                         struct error *err)
{
    AUTO_RESOURCES struct resources resources = { 0 };
    if (flags->operands.count)
        return error_set(err, "unexpected argument '%s'; flags look like --name=value",
                         flags->operands.items[0]);
    if (options->agents > MAX_AGENTS || options->port + options->agents > UINT16_MAX)
        return error_set(
            err, "--agents: at most %d are possible, and each needs a port above the master's",
            MAX_AGENTS);
    if (resources_parse(&resources, text_or(options->resources, ""), err) < 0)
        return error_wrap(err, "--resources");
    return 0;
}

static int prepare(struct cluster *cluster, struct arena *arena, struct error *err)
{
    struct local_options *options = &cluster->options;
    AUTO_FREE char *usual = destination_local_cluster_directory();
    const char *directory = options->work_dir ? options->work_dir : usual;
    if (make_directories(directory, 0755, err) < 0)
        return -1;
    if (!options->work_dir && !destination_directory_is_ours(usual))
        return error_set(
            err, "%s is not a directory that only you can change; choose another with --work_dir",
            usual);
    if (lock_directory(directory, err) < 0)
        return -1;
    AUTO_FREE char *absolute = realpath(directory, NULL);
    cluster->is_in_usual_place = text_equal(directory, usual);
    options->work_dir = arena_strdup(arena, absolute ? absolute : directory);
    if (options->port == PORT_NOT_GIVEN)
        options->port = usual_ports_are_free(options->agents) ? MASTER_PORT : 0;
    return destination_parse(&cluster->destination,
                             arena_printf(arena, "unix:%s/%s", options->work_dir, SOCKET_NAME),
                             err);
}

static void run(struct cluster *cluster)
{
    static const struct master_connection_handlers handlers = { .on_up = on_up,
                                                                .on_frame = on_frame,
                                                                .on_down = on_down };
    struct signal_handlers signals = { 0 };
    struct error err;
    cluster->base = loop_create();
    signal_handle(&signals, cluster->base, SIGINT, on_interrupt, cluster);
    signal_handle(&signals, cluster->base, SIGTERM, on_interrupt, cluster);
    signal_handle(&signals, cluster->base, SIGHUP, on_interrupt, cluster);
    signal_handle(&signals, cluster->base, SIGCHLD, on_child, cluster);
    cluster->recheck = evtimer_new(cluster->base, on_recheck, cluster);
    cluster->connection = master_connection_create(cluster->base, &cluster->destination, RECHECK_MS,
                                                   &handlers, cluster);
    cluster->master = children_start_master(&cluster->options, &err);
    if (cluster->master < 0)
        fail(cluster, err.text);
    else
        event_base_dispatch(cluster->base);
    master_connection_destroy(cluster->connection);
    event_free(cluster->recheck);
    signal_handlers_free(&signals);
    event_base_free(cluster->base);
}

int main(int argc, char **argv)
{
    static struct cluster cluster = { .options.port = PORT_NOT_GIVEN };
    static struct flag_set flags = {
        .usage = "mezzo-local [options]",
        .about = "Runs a master and agents on this machine, for you alone. See mezzo-local(1).",
        .groups = { { local_flags, &cluster.options } },
    };
    struct error err;
    process_prepare();
    flags_parse_or_exit(&flags, (size_t)argc - 1, (const char *const *)argv + 1);
    bool misused = check_options(&flags, &cluster.options, &err) < 0;
    if (misused || prepare(&cluster, &flags.arena, &err) < 0) {
        say("%s", err.text);
        return misused ? EXIT_USAGE : EXIT_FAILURE;
    }
    run(&cluster);
    destination_free(&cluster.destination);
    flags_free(&flags);
    return cluster.failed ? EXIT_FAILURE : EXIT_SUCCESS;
}

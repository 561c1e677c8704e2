#include "agent/launch/launcher.h"

#include <assert.h>
#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agent/launch/user_cache.h"
#include "agent/runtime/packet.h"
#include "agent/runtime/work_dir.h"
#include "common/base/file.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/net/stream.h"

enum { RESTART_MS = 100, RETRY_MS = 200 };

struct launcher {
    struct event_base *base;
    const struct launch_settings *settings;
    const struct launcher_handlers *handlers;
    void *context;
    char *program;
    pid_t pid;
    struct stream *stream; /* NULL between a death and the restart */
    struct event *restart;
    struct event *retry;
    struct buf postponed; /* run ids, each with its NUL */
    struct user_cache *users;
};

static void handle_ended(struct launcher *launcher, const struct packet *packet,
                         const char *message)
{
    struct run_end end = {
        .ending = (enum run_ending)packet_number(packet, KEY_ENDING),
        .status = (int)packet_number(packet, KEY_STATUS),
        .killed = packet_flag(packet, KEY_KILLED),
        .output_bytes = (uint64_t)packet_number(packet, KEY_OUTPUT_BYTES),
        .message = message,

        .peak_memory = packet_number(packet, KEY_PEAK_MEMORY),
        .cpu_ms = packet_number(packet, KEY_CPU_MS),
        .throttled_ms = packet_number(packet, KEY_THROTTLED_MS),
        .had_input = packet_flag(packet, KEY_HAD_INPUT),
        .input_bytes = (uint64_t)packet_number(packet, KEY_INPUT_BYTES),
    };
    end.failure = (enum run_failure)packet_number(packet, KEY_FAILURE);
    launcher->handlers->on_ended(launcher->context, packet->run_id,
                                 (uint32_t)packet_number(packet, KEY_PID), &end);
}

static void handle_probed(struct launcher *launcher, const struct packet *packet,
                          const char *message)
{
    struct probe_result result = { .has_answer = packet_has_number(packet, KEY_CODE),
                                   .timed_out = packet_flag(packet, KEY_TIMED_OUT),
                                   .code = (int)packet_number(packet, KEY_CODE),
                                   .message = message };
    launcher->handlers->on_probed(launcher->context, packet->run_id,
                                  packet_number(packet, KEY_KIND) ? PROBE_CHECK : PROBE_HEALTH,
                                  &result);
}

static void handle_postponed(struct launcher *launcher, const char *run_id)
{
    if (!launcher->postponed.length)
        event_after(launcher->retry, RETRY_MS);
    buf_add(&launcher->postponed, run_id, strlen(run_id) + 1);
}

static void on_retry(CALLBACK_OF(argument))
{
    struct launcher *launcher = argument;
    AUTO_BUF struct buf due = launcher->postponed;
    launcher->postponed = (struct buf){ 0 };
    for (size_t at = 0; at < due.length; at += strlen(due.data + at) + 1)
        launcher->handlers->on_retry(launcher->context, due.data + at);
}

static void handle_packet(struct launcher *launcher, const struct packet *packet)
{
    AUTO_FREE char *message = xstrdup(packet_text(packet, KEY_MESSAGE));
    text_repair(message);
    if (packet_text_or_null(packet, KEY_CONTAINER))
        launcher->handlers->on_contained(launcher->context, packet->run_id,
                                         packet_text(packet, KEY_CONTAINER),
                                         packet_text(packet, KEY_ADDRESS));
    switch (packet->verb) {
    case VERB_STARTED:
        launcher->handlers->on_started(launcher->context, packet->run_id,
                                       (uint32_t)packet_number(packet, KEY_PID));
        break;
    case VERB_BUSY:
        launcher->handlers->on_busy(launcher->context, packet->run_id,
                                    MSG(Activity, .message = message,
                                        SET(stalled, packet_flag(packet, KEY_STALLED)),
                                        SET(cannot_die, packet_flag(packet, KEY_CANNOT_DIE))));
        break;
    case VERB_ENDED:
        handle_ended(launcher, packet, message);
        break;
    case VERB_POSTPONED:
        handle_postponed(launcher, packet->run_id);
        break;
    case VERB_PROBED:
        handle_probed(launcher, packet, message);
        break;
    case VERB_RESIZED:
        launcher->handlers->on_resized(launcher->context, packet->run_id,
                                       (enum resize_result)packet_number(packet, KEY_RESULT),
                                       message);
        break;
    default:
        launcher->handlers->on_fatal(launcher->context, message);
    }
}

static void on_input(void *argument)
{
    struct launcher *launcher = argument;
    struct evbuffer *input = stream_input(launcher->stream);
    for (;;) {
        size_t length = evbuffer_get_length(input);
        const unsigned char *data = evbuffer_pullup(input, -1);
        size_t size = packet_size(data, length);
        if (!size || size > length)
            return;
        struct packet packet = packet_open(data);
        handle_packet(launcher, &packet);
        evbuffer_drain(input, size);
    }
}

static void stop(struct launcher *launcher)
{
    if (!launcher->stream)
        return;
    stream_destroy(launcher->stream);
    launcher->stream = NULL;
    kill(launcher->pid, SIGKILL);
    waitpid(launcher->pid, NULL, 0);
}

static void on_end(void *argument, const char *error UNUSED)
{
    struct launcher *launcher = argument;
    log_warn("launcher ended pid=%d effect=a new one is started; tasks are not affected",
             launcher->pid);
    stop(launcher);
    event_after(launcher->restart, RESTART_MS);
}

/* The launcher gets a session of its own, so that Ctrl-C at the agent's terminal reaches no
 * task. */
static int spawn(struct launcher *launcher, int input)
{
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
    const char *arguments[] = { "mezzo-shim", launcher->settings->work_dir,
                                launcher->settings->confinement.roots.daemons, NULL };
    int problem = posix_spawn(&launcher->pid, launcher->program, &actions, &attributes,
                              (char *const *)arguments, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return problem;
}

static int start(struct launcher *launcher, struct error *err)
{
    static const struct stream_handlers handlers = { .on_input = on_input, .on_end = on_end };
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return error_sys(err, errno, "create a socket for the launcher");
    int problem = spawn(launcher, ends[1]);
    close(ends[1]);
    if (problem) {
        close(ends[0]);
        return error_sys(err, problem, "start %s", launcher->program);
    }
    evutil_make_socket_nonblocking(ends[0]);
    launcher->stream = stream_create(launcher->base, ends[0], NULL, &handlers, launcher);
    return 0;
}

static void on_restart(CALLBACK_OF(argument))
{
    struct launcher *launcher = argument;
    struct error err;
    if (start(launcher, &err) < 0)
        launcher->handlers->on_fatal(launcher->context, err.text);
    else
        launcher->handlers->on_restarted(launcher->context);
}

struct launcher *launcher_create(struct event_base *base, const struct launch_settings *settings,
                                 const struct launcher_handlers *handlers, void *context,
                                 struct error *err)
{
    struct launcher *launcher =
        NEW(struct launcher, .base = base, .settings = settings, .handlers = handlers,
            .context = context, .program = path_beside_program("../libexec/mezzo/mezzo-shim"));
    work_dir_make_sandboxes_private(settings->work_dir);
    launcher->users = user_cache_create(base);
    launcher->restart = evtimer_new(base, on_restart, launcher);
    launcher->retry = evtimer_new(base, on_retry, launcher);
    if (start(launcher, err) == 0)
        return launcher;
    launcher_destroy(launcher);
    return NULL;
}

void launcher_destroy(struct launcher *launcher)
{
    if (!launcher)
        return;
    stop(launcher);
    event_free(launcher->restart);
    event_free(launcher->retry);
    buf_free(&launcher->postponed);
    user_cache_destroy(launcher->users);
    free(launcher->program);
    free(launcher);
}

static void send_packet(struct launcher *launcher, const struct buf *packet)
{
    assert(packet_size(packet->data, packet->length) == packet->length);
    if (launcher->stream)
        evbuffer_add(stream_output(launcher->stream), packet->data, packet->length);
}

void launcher_supervise(struct launcher *launcher, const RunLaunch *launch,
                        const struct limits *limits, bool may_start)
{
    AUTO_BUF struct buf packet = { 0 };
    packet_begin(&packet, may_start ? VERB_START : VERB_WATCH, launch->run_id);
    if (may_start) {
        spec_describe(&packet, launch, limits, launcher->settings);
        user_cache_describe(launcher->users, launch->user, &packet);
    }
    send_packet(launcher, &packet);
}

void launcher_resize(struct launcher *launcher, const char *run_id, const struct limits *limits)
{
    AUTO_BUF struct buf packet = { 0 };
    packet_begin(&packet, VERB_RESIZE, run_id);
    confinement_add_limits(&packet, limits, &launcher->settings->confinement);
    spec_describe_volumes(&packet, limits, launcher->settings);
    send_packet(launcher, &packet);
}

void launcher_probe(struct launcher *launcher, const RunLaunch *launch, const struct limits *limits,
                    enum probe_kind kind)
{
    AUTO_BUF struct buf packet = { 0 };
    packet_begin(&packet, VERB_PROBE, launch->run_id);
    spec_describe_probe(&packet, launch, limits, kind, launcher->settings);
    user_cache_describe(launcher->users, launch->user, &packet);
    send_packet(launcher, &packet);
}

void launcher_kill(struct launcher *launcher, const char *run_id, int64_t grace_ms)
{
    AUTO_BUF struct buf packet = { 0 };
    packet_begin(&packet, VERB_KILL, run_id);
    packet_add_number(&packet, KEY_GRACE_MS, grace_ms);
    send_packet(launcher, &packet);
}

void launcher_release(struct launcher *launcher, const char *run_id)
{
    AUTO_BUF struct buf packet = { 0 };
    packet_begin(&packet, VERB_RELEASE, run_id);
    send_packet(launcher, &packet);
}

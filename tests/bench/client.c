#include "tests/bench/client.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "common/base/version.h"
#include "common/net/address.h"
#include "tests/bench/measure.h"

enum { PATIENCE_S = 300, TURN_MS = 20, MOST_FLAGS = 16 };

static uint16_t free_port(void)
{
    struct address address;
    struct error err;
    address_from_ip(&address, "127.0.0.1", 0);
    AUTO_CLOSE int fd = listen_tcp(&address, &err);
    if (fd < 0)
        die("%s", err.text);
    address = address_of_socket(fd);
    return address_port(&address);
}

static void spawn_master(struct rig *rig)
{
    AUTO_ARENA struct arena arena = { 0 };
    const char *argv[2 * MOST_FLAGS] = {
        "mezzo-master",
        "--config=/dev/null",
        "--ip=127.0.0.1",
        "--hostname=localhost",
        "--max_connection_rate=1000000", /* all call from one address */
        arena_printf(&arena, "--port=%u", rig->port),
        arena_printf(&arena, "--work_dir=%s", rig->directory),
        arena_printf(&arena, "--socket=%s/master.sock", rig->directory),
    };
    size_t count = 0;
    while (argv[count])
        count++;
    for (size_t i = 0; rig->flags[i] && i < MOST_FLAGS; i++)
        argv[count++] = rig->flags[i];
    AUTO_CLOSE int log = open(arena_printf(&arena, "%s/log", rig->directory),
                              O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    rig->master = spawn_with(argv, -1, log);
}

static void await_socket(const struct rig *rig)
{
    AUTO_FREE char *path = xasprintf("%s/master.sock", rig->directory);
    for (double since = seconds_now(); access(path, F_OK) < 0; poll(NULL, 0, 1)) {
        if (seconds_now() - since > PATIENCE_S || waitpid(rig->master, NULL, WNOHANG))
            die("the master did not start; see %s/log", rig->directory);
    }
}

void rig_start(struct rig *rig, const char *parent_directory, const char *const *flags)
{
    *rig = (struct rig){ .base = loop_create(),
                         .directory = xasprintf("%s/master-XXXXXX", parent_directory),
                         .flags = flags,
                         .port = free_port(),
                         .key = key_generate() };
    if (!mkdtemp(rig->directory))
        die("cannot make %s", rig->directory);
    spawn_master(rig);
    await_socket(rig);
    AUTO_FREE char *certificate = xasprintf("%s/tls/ca.pem", rig->directory);
    AUTO_FREE char *key = xasprintf("%s/tls/ca.key", rig->directory);
    struct error err;
    if (credential_read_file(&rig->ca, certificate, &err) < 0 ||
        credential_read_file(&rig->ca, key, &err) < 0)
        die("%s", err.text);
    rig->tls = tls_client_context(NULL, &err);
}

void rig_restart(struct rig *rig)
{
    kill(rig->master, SIGKILL);
    waitpid(rig->master, NULL, 0);
    spawn_master(rig);
}

void rig_stop(struct rig *rig)
{
    kill(rig->master, SIGKILL);
    waitpid(rig->master, NULL, 0);
    SSL_CTX_free(rig->tls);
    EVP_PKEY_free(rig->key);
    credential_free(&rig->ca);
    event_base_free(rig->base);
    remove_tree(rig->directory);
    free(rig->directory);
}

static void do_nothing(CALLBACK_OF(context UNUSED))
{
}

void rig_turn(struct rig *rig, double since, const char *what)
{
    if (seconds_now() - since > PATIENCE_S)
        die("gave up waiting until %s; see %s/log", what, rig->directory);
    struct event *alarm = evtimer_new(rig->base, do_nothing, NULL);
    event_after(alarm, TURN_MS);
    event_base_loop(rig->base, EVLOOP_ONCE);
    event_free(alarm);
}

static void on_end(void *argument, const char *trouble)
{
    struct wire *wire = argument;
    if (!wire->handlers->on_down)
        die("the master hung up: %s", text_or(trouble, "in good order"));
    wire_hang_up(wire);
    wire->handlers->on_down(wire);
}

static void on_secure(void *wire)
{
    wire_send(wire, FRAME(HELLO, .hello = MSG(Hello, .min_version = PROTOCOL_MIN,
                                              .max_version = PROTOCOL_MAX)));
}

static void on_input(void *argument)
{
    static const struct frame_limits limits = { .max_bytes = GIB, .max_fields = SIZE_MAX };
    struct wire *wire = argument;
    while (wire->stream) {
        AUTO_ARENA struct arena arena = { 0 };
        Frame *frame = NULL;
        struct error err;
        enum frame_result result =
            frame_receive(stream_input(wire->stream), limits, &arena, &frame, &err);
        if (result == FRAME_INCOMPLETE)
            return;
        if (result != FRAME_READY || frame->body_case == FRAME_BODY_REFUSAL)
            die("%s", result == FRAME_READY ? frame->refusal->message : err.text);
        if (frame->body_case == FRAME_BODY_WELCOME)
            wire->handlers->on_up(wire);
        else if (frame->body_case == FRAME_BODY_PING)
            wire_send(wire, FRAME(PONG, COPY(request, frame), .pong = MSG(Empty)));
        else
            wire->handlers->on_frame(wire, frame);
    }
}

void wire_init(struct wire *wire, struct rig *rig, enum identity_kind kind, const char *name,
               const struct wire_handlers *handlers)
{
    struct identity subject = identity_of(kind, name);
    struct error err;
    subject.expires_ms = clock_now().wall_ms + DAY_MS;
    *wire = (struct wire){ .rig = rig,
                           .handlers = handlers,
                           .certificate = certificate_issue(&rig->ca, rig->key, &subject, &err) };
    if (!wire->certificate)
        die("%s", err.text);
}

void wire_dial(struct wire *wire)
{
    static const struct stream_handlers handlers = { .on_secure = on_secure,
                                                     .on_input = on_input,
                                                     .on_end = on_end };
    struct address address;
    struct error err;
    address_from_ip(&address, "127.0.0.1", wire->rig->port);
    int fd = connect_tcp(&address, &err);
    if (fd < 0) {
        on_end(wire, err.text);
        return;
    }
    SSL *tls = tls_call(wire->rig->tls, FRAMES_ALPN);
    SSL_use_certificate(tls, wire->certificate);
    SSL_use_PrivateKey(tls, wire->rig->key);
    wire->stream = stream_create(wire->rig->base, fd, tls, &handlers, wire);
}

void wire_send(struct wire *wire, const Frame *frame)
{
    if (wire->stream)
        frame_send(wire->stream, frame);
}

void wire_hang_up(struct wire *wire)
{
    stream_destroy(wire->stream);
    wire->stream = NULL;
}

void wire_free(struct wire *wire)
{
    wire_hang_up(wire);
    X509_free(wire->certificate);
}

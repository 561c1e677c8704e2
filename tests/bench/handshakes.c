#include "tests/bench/handshakes.h"

#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/net/address.h"
#include "tests/bench/measure.h"

struct bare_server {
    struct event_base *base;
    SSL_CTX *tls;
};

static void on_secure(void *slot)
{
    struct stream *stream = *(struct stream **)slot;
    struct identity identity;
    struct error err;
    if (tls_identify_client(stream_tls(stream), &identity, &err) < 0)
        die("%s", err.text);
    frame_send(stream, FRAME(WELCOME, .welcome = MSG(Welcome)));
}

static void ignore_input(void *slot UNUSED)
{
}

static void on_end(void *slot, const char *error UNUSED)
{
    stream_destroy(*(struct stream **)slot);
    free(slot);
}

static void on_connection(evutil_socket_t listener, short what UNUSED, void *argument)
{
    static const struct stream_handlers handlers = { .on_secure = on_secure,
                                                     .on_input = ignore_input,
                                                     .on_end = on_end };
    const struct bare_server *server = argument;
    for (int fd; (fd = accept4(listener, NULL, NULL, SOCK_NONBLOCK)) >= 0;) {
        struct stream **slot = xmalloc(sizeof(struct stream *));
        SSL *tls = SSL_new(server->tls);
        SSL_set_accept_state(tls);
        tune_tcp(fd);
        *slot = stream_create(server->base, fd, tls, &handlers, slot);
    }
}

_Noreturn static void serve(const struct harness *harness, int listener)
{
    static const char *const files[] = { "master.key", "master.pem" };
    struct credential own = { .ca = harness->ca.certificate };
    struct error err;
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        AUTO_FREE char *path = xasprintf("%s/tls/%s", harness->directory, files[i]);
        if (credential_read_file(&own, path, &err) < 0)
            die("%s", err.text);
    }
    struct bare_server server = { .base = loop_create(), .tls = tls_server_context(&own, &err) };
    event_add(event_new(server.base, listener, EV_READ | EV_PERSIST, on_connection, &server), NULL);
    event_base_dispatch(server.base);
    _exit(EXIT_FAILURE);
}

struct handshake {
    struct client client;
    size_t *done;
};

static void on_up(struct client *client)
{
    const struct handshake *handshake = CONTAINER_OF(client, struct handshake, client);
    (*handshake->done)++;
    client_close(client);
}

double measure_bare_handshakes(struct emulator *emulator)
{
    static const struct client_handlers handlers = { .on_up = on_up };
    struct harness harness = emulator->harness;
    struct address address;
    struct error err;
    address_from_ip(&address, "127.0.0.1", 0);
    AUTO_CLOSE int listener = listen_tcp(&address, &err);
    address = address_of_socket(listener);
    harness.port = address_port(&address);
    pid_t server = fork_or_die();
    if (!server)
        serve(&harness, listener);
    AUTO_FREE struct handshake *handshakes = xcalloc(emulator->count, sizeof(*handshakes));
    size_t done = 0;
    double since = seconds_now();
    for (size_t i = 0; i < emulator->count; i++) {
        HARNESS_AWAIT(&harness, i - done < MAX_DIALLING);
        handshakes[i] =
            (struct handshake){ .client = { .harness = &harness,
                                            .handlers = &handlers,
                                            .certificate = emulator->agents[i].client.certificate },
                                .done = &done };
        client_dial(&handshakes[i].client);
    }
    HARNESS_AWAIT(&harness, done == emulator->count);
    double taken = seconds_now() - since;
    kill(server, SIGKILL);
    waitpid(server, NULL, 0);
    return taken;
}

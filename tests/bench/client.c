#include "tests/bench/client.h"

#include "common/base/text.h"
#include "common/base/units.h"
#include "common/base/version.h"
#include "common/net/address.h"

static void on_end(void *argument, const char *error)
{
    struct client *client = argument;
    if (!client->handlers->on_down)
        die("the master hung up: %s", text_or(error, "in good order"));
    client_close(client);
    client->handlers->on_down(client);
}

static void on_secure(void *client)
{
    client_send(client, FRAME(HELLO, .hello = MSG(Hello, .min_version = PROTOCOL_MIN,
                                                  .max_version = PROTOCOL_MAX)));
}

static void on_input(void *argument)
{
    static const struct frame_limits limits = { .max_bytes = GIB, .max_fields = SIZE_MAX };
    struct client *client = argument;
    while (client->stream) {
        AUTO_ARENA struct arena arena = { 0 };
        Frame *frame = NULL;
        struct error err;
        enum frame_result result =
            frame_receive(stream_input(client->stream), limits, &arena, &frame, &err);
        if (result == FRAME_INCOMPLETE)
            return;
        if (result != FRAME_READY || frame->body_case == FRAME_BODY_REFUSAL)
            die("%s", result == FRAME_READY ? frame->refusal->message : err.text);
        if (frame->body_case == FRAME_BODY_WELCOME)
            client->handlers->on_up(client);
        else if (frame->body_case == FRAME_BODY_PING)
            client_send(client, FRAME(PONG, COPY(request, frame), .pong = MSG(Empty)));
        else
            client->handlers->on_frame(client, frame);
    }
}

void client_init(struct client *client, struct harness *harness, enum identity_kind kind,
                 const char *name, const struct client_handlers *handlers)
{
    struct identity subject = identity_of(kind, name);
    struct error err;
    subject.expires_ms = clock_now().wall_ms + DAY_MS;
    *client = (struct client){ .harness = harness,
                               .handlers = handlers,
                               .certificate =
                                   certificate_issue(&harness->ca, harness->key, &subject, &err) };
    if (!client->certificate)
        die("%s", err.text);
}

void client_dial(struct client *client)
{
    static const struct stream_handlers handlers = { .on_secure = on_secure,
                                                     .on_input = on_input,
                                                     .on_end = on_end };
    struct address address;
    struct error err;
    address_from_ip(&address, "127.0.0.1", client->harness->port);
    int fd = connect_tcp(&address, &err);
    if (fd < 0) {
        on_end(client, err.text);
        return;
    }
    SSL *tls = tls_new_client(client->harness->tls, FRAMES_ALPN);
    SSL_use_certificate(tls, client->certificate);
    SSL_use_PrivateKey(tls, client->harness->key);
    client->stream = stream_create(client->harness->base, fd, tls, &handlers, client);
}

void client_send(struct client *client, const Frame *frame)
{
    if (client->stream)
        frame_send(client->stream, frame);
}

void client_close(struct client *client)
{
    stream_destroy(client->stream);
    client->stream = NULL;
}

void client_free(struct client *client)
{
    client_close(client);
    X509_free(client->certificate);
}

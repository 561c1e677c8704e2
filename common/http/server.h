/* An HTTP/1.1 server for a listener's connections: keep-alive, chunked bodies, routes and streams.
 *
 * A connection has one request at a time, which the server owns. Its handler answers with one of
 * the functions under "Answers", at once or later; the request must not be used after the handler
 * has returned to the loop with the answer complete. None of these functions calls a handler. */
#pragma once

#include "common/base/list.h"
#include "common/http/parser.h"
#include "common/model/identity.h"
#include "common/net/address.h"
#include "common/net/listener.h"
#include "common/net/memory_budget.h"

enum http_status {
    HTTP_OK = 200,
    HTTP_ACCEPTED = 202,
    HTTP_TEMPORARY_REDIRECT = 307,
    HTTP_BAD_REQUEST = 400,
    HTTP_UNAUTHORIZED = 401,
    HTTP_FORBIDDEN = 403,
    HTTP_NOT_FOUND = 404,
    HTTP_METHOD_NOT_ALLOWED = 405,
    HTTP_NOT_ACCEPTABLE = 406,
    HTTP_REQUEST_TIMEOUT = 408,
    HTTP_CONFLICT = 409,
    HTTP_CONTENT_TOO_LARGE = 413,
    HTTP_UNSUPPORTED_MEDIA_TYPE = 415,
    HTTP_TOO_MANY_REQUESTS = 429,
    HTTP_HEADERS_TOO_LARGE = 431,
    HTTP_NOT_IMPLEMENTED = 501,
    HTTP_UNAVAILABLE = 503,
};

/* What the connection itself shows of the caller. */
struct http_client {
    struct address address; /* unless it is on the Unix socket */
    bool on_unix_socket;
    bool is_secure;
    bool showed_certificate;
    bool is_local; /* on the Unix socket, or the owner of a TCP socket on this host */
    uid_t uid;     /* set if is_local is */
    /* The identity comes from the certificate, or else is that of a local user. Without either the
     * client is unauthenticated, and `identity_error` may say why. */
    struct identity identity;
    char *identity_error;
};

struct http_request {
    void *context; /* the service's */
    const struct http_client *client;
    const struct http_head *head;
    const char *path; /* decoded, without the query or the prefix */
    const struct http_route *route;
    struct buf body;
    size_t max_body;
    struct arena arena; /* lasts as long as the request */

    /* The service's `authenticate` fills these in. */
    struct identity identity;
    const char *principal;
    bool was_deferred; /* so `authenticate` has seen it before */
};

typedef void http_handler_fn(struct http_request *request);

struct http_route {
    const char *path;    /* also serves the paths beneath it that have no route of their own */
    const char *methods; /* "GET, PUT"; NULL for any */
    http_handler_fn *handle;
    bool is_public;     /* needs no authentication, and takes only a small body */
    bool has_no_jsonp;  /* no web page may read it, even where anonymous callers may */
    bool is_about_self; /* a standby answers it too, and does not redirect */
    const void *detail; /* for the handler */
};

struct http_service {
    const char *prefix;              /* under which every route answers too: "/master" */
    const struct http_route *routes; /* ends with a zeroed row */
    /* Runs on a worker's thread, once for each local connection that has no certificate. */
    int (*identify_local)(void *context, const struct http_client *client,
                          struct identity *identity, struct error *err);
    /* Runs before the body is read. Returns false if it has refused or deferred the request. */
    bool (*authenticate)(struct http_request *request);
    /* Runs before `authenticate`, and may be NULL. Returns true if it has answered the request,
     * because another daemon must serve it. */
    bool (*redirects)(struct http_request *request);
};

struct http_server;

/* Borrows `limits` and `service`. */
struct http_server *http_server_create(struct event_base *base,
                                       const struct listener_limits *limits,
                                       const struct http_service *service, void *context);
/* Call it after the listener is destroyed. Accepts NULL. */
void http_server_destroy(struct http_server *server);
void http_serve(struct http_server *server, struct connection *connection);

/* The methods of a route that only reads. Some clients POST to those. */
#define HTTP_READING "GET, HEAD, POST"

/* Returns a parameter of the query, or else of a body that is a form, as valid UTF-8; or NULL. As
 * in Mesos the last of several counts, and ';' separates those of a query as '&' does. */
const char *http_parameter(struct http_request *request, const char *name);

/* Both daemons have these routes. */
void http_get_version(struct http_request *request);
void http_get_health(struct http_request *request);

/* ---- Memory */

enum { HTTP_SMALL_BODY = 256 << 10 }; /* may be decoded on the loop */

/* Returns the server's budget, which other transports share. */
struct memory_budget *http_budget(struct http_server *server);

struct http_waiter {
    struct connection *connection;
    struct link link; /* its owner removes it if the connection ends */
};

/* Keeps another transport from decoding something large while the server does. Returns true if it
 * has paused the connection, which is then resumed before the next body is begun. */
bool http_wait_for_bulk_decoding(struct http_server *server, struct http_waiter *waiter);

/* Checks that a body may grow to `size`. Returns false if it has refused the request. */
bool http_check_size(struct http_request *request, uint64_t size);
/* Charges the budget for a body, or its decoded form, of that size. Returns false if it has refused
 * the request. */
bool http_charge_memory(struct http_request *request, size_t size);
/* Returns false for a user who is sending so much that others should not wait behind it. */
bool http_is_within_allowance(const struct http_request *request);

/* ---- Answering later */

/* Lets `authenticate` put off its decision. The server keeps the request, and refuses it if it is
 * still undecided after --handshake_timeout. */
void http_defer_authentication(struct http_request *request);
/* Calls `authenticate` again for each deferred request. Call it from the loop, not a handler. */
void http_retry_authentication(struct http_server *server);

enum http_work { HTTP_LOOKUP, HTTP_DECODING, HTTP_BULK_DECODING, HTTP_WORK_KINDS };

/* Calls `run` on the thread for that kind of work, and then `done` on the loop unless the caller
 * has left. `run` may use the request, but not answer it. Allocate `state` in the request's arena.
 */
void http_offload(struct http_request *request, enum http_work kind, void (*run)(void *state),
                  void (*done)(void *state), void *state);

struct http_watcher {
    /* The caller has gone before the answer was complete. */
    void (*on_gone)(void *context, enum close_reason reason);
    /* May be NULL. Lets a stream say why, just before it is dropped for not reading. */
    void (*on_dropping)(void *context, const char *why);
    /* May be NULL. A stream that has it writes only while there is room, and so is never
     * dropped. */
    void (*on_room)(void *context);
};

/* A handler that keeps the request must call this. It lasts until the answer is complete. */
void http_watch(struct http_request *request, const struct http_watcher *watcher, void *context);

/* ---- Answers */

/* Adds a header to the answer that follows. `value` must not come from a client. */
void http_add_header(struct http_request *request, const char *name, const char *value);
void http_respond(struct http_request *request, enum http_status status, const char *content_type,
                  const struct buf *body); /* the last two may be NULL */
/* Returns the function that ?jsonp= names, or "" for none. Returns NULL if it has refused the
 * request. */
const char *http_jsonp_callback(struct http_request *request);
/* Wraps the body in a call of that function, if there is one. */
void http_respond_json(struct http_request *request, const struct buf *body);
/* Answers with the message in plain text, and logs it unless the status is 404. */
void http_refuse(struct http_request *request, enum http_status status, const char *format, ...)
    PRINTF_LIKE(3, 4);

void http_stream_begin(struct http_request *request, const char *content_type);
/* Writes both parts as one chunk. */
void http_stream_write(struct http_request *request, const char *prefix, const struct buf *data);
bool http_stream_has_room(struct http_request *request);
void http_stream_end(struct http_request *request);
/* Closes without the last chunk, so that the client can tell that the answer is incomplete. */
void http_stream_abort(struct http_request *request, const char *why);

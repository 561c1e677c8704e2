/* The functions through which the core's effects leave it. Each only queues work, and none calls
 * back into the core. */
#pragma once

#include "common/model/identity.h"
#include "common/model/journal.h"

struct master_extension;
struct rotation_io;

/* The cryptography that the core needs done. Results go into `arena`. */
struct authority {
    void *context;
    char *(*create_token)(void *context, struct arena *arena);
    void (*digest_token)(const char *token, char digest[DIGEST_TEXT_SIZE]);
    /* Issues a certificate for the kind, name, issuer and expiry in `subject`, and fills in the
     * other members of `subject`. */
    Certificate *(*issue)(void *context, ProtobufCBinaryData public_key, struct identity *subject,
                          struct arena *arena, struct error *err);
    /* Derives a run's secret, which stays the same for as long as the CA does, so that it need not
     * be stored. May be NULL. */
    void (*run_secret)(void *context, const char *subject, char secret[DIGEST_TEXT_SIZE]);
};

/* An agent's request for a server certificate, with what the core knows of the agent. */
struct server_claim {
    uint64_t peer;
    uint64_t request;
    void *connection;
    const struct identity *identity;
    const char *ip;          /* that it advertises; may be NULL */
    bool hostname_is_shared; /* another agent has the same */
};

#define REFUSAL(kind, text) MSG(Refusal, SET(code, REFUSAL_CODE_##kind), .message = (text))

struct master_io {
    void (*send)(void *connection, const Frame *frame);
    /* The peer is gone once this is called. `refusal` is sent to it first, unless that is NULL. */
    void (*close)(void *connection, const Refusal *refusal);
    size_t (*backlog)(void *connection); /* the bytes queued for a native peer */
    struct journal_sink store;
    struct authority authority;

    void *context; /* for the next four functions, each of which may be NULL */
    /* Reports a change for the operator API's event stream. `subject` is for view_event. */
    void (*announce)(void *context, MasterEventType type, const void *subject);
    /* Starts or follows up a backup. The driver answers through master_answer. */
    void (*back_up)(void *context, uint64_t peer, const Frame *request);
    /* Checks a password that was sent to the agent on `hostname`. Returns 0, or why it is refused.
     */
    RefusalCode (*check_password)(void *context, const char *hostname, const PasswordCheck *check,
                                  struct identity *user, struct error *err);
    /* Returns -1 if it will not; otherwise the driver answers through master_answer. */
    int (*certify_server)(void *context, const struct server_claim *claim, struct error *err);

    const struct rotation_io *rotation;       /* may be NULL */
    const struct master_extension *extension; /* may be NULL */
};

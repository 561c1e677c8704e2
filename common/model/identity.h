/* An identity says who is at the other end of a connection. The transport establishes it, and a
 * core trusts it. It is a plain value that owns no memory. */
#pragma once

#include "common/base/error.h"
#include "common/base/rng.h"
#include "common/model/mesos_rules.h"

enum identity_kind {
    IDENTITY_UNAUTHENTICATED, /* has shown nothing, and may only ask to join */
    IDENTITY_ANONYMOUS,       /* has shown nothing, but calls from a network in --plain_http_from */
    IDENTITY_READER, /* a system account that calls over loopback, and may be a forwarder */
    IDENTITY_USER,
    IDENTITY_OPERATOR,
    IDENTITY_AGENT,
    IDENTITY_MASTER,
    IDENTITY_KINDS
};

/* These are the sizes in hexadecimal, with the NUL, of a SHA-256 and of a serial number of up to 20
 * bytes. */
enum { DIGEST_TEXT_SIZE = 65, SERIAL_TEXT_SIZE = 41 };

/* A join token's id is the start of its SHA-256, and so tells nothing of its secret. */
enum { TOKEN_ID_LENGTH = 12 };

/* In a task's environment, this is the path of a file that holds "RUN_ID:SECRET@MASTER". */
#define TASK_CREDENTIAL_VARIABLE "MEZZO_TASK_CREDENTIAL"

/* This stands for every anonymous peer where a user's name is wanted. */
#define ANONYMOUS_NAME "(anonymous)"

struct identity {
    enum identity_kind kind;
    char name[MAX_NAME_LENGTH + 1];      /* a user's name or an agent's hostname */
    char principal[MAX_NAME_LENGTH + 1]; /* of --credentials, if it showed that secret */
    bool no_system_account;              /* its tasks may not run as a system account */

    char run_id[UUID_TEXT_SIZE]; /* set if the peer is known only as a process of that run */

    bool is_vouched_for; /* a standby says that it is a local user on the standby's socket */

    /* The rest describes the certificate, and is empty without one. */
    bool is_named_by_token; /* an agent joined with a token that was made for its hostname */
    char serial[SERIAL_TEXT_SIZE];
    char key_digest[DIGEST_TEXT_SIZE];
    char issuer[DIGEST_TEXT_SIZE]; /* the digest of its CA's key */
    int64_t expires_ms;
};

const char *identity_kind_name(enum identity_kind kind);
struct identity identity_of(enum identity_kind kind, const char *name);
/* Returns -1 for a reader, with the reason and the remedy. */
int identity_check_not_reader(const struct identity *identity, struct error *err);
/* Returns whether it is an operator, or that very user. */
bool identity_may_act_for(const struct identity *identity, const char *user);

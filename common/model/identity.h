/* Who is at the other end of a connection, as established by the transport. */
#pragma once

#include "common/base/error.h"
#include "common/base/rng.h"
#include "common/model/mesos_rules.h"

enum identity_kind {
    IDENTITY_STRANGER,  /* has shown nothing, and may only ask to join */
    IDENTITY_ANONYMOUS, /* has shown nothing, but calls from a network in --plain_http_from */
    IDENTITY_READER,    /* a system account that calls over loopback, and may be a forwarder */
    IDENTITY_USER,
    IDENTITY_OPERATOR,
    IDENTITY_AGENT,
    IDENTITY_MASTER,
    IDENTITY_KINDS
};

/* Hexadecimal, with the NUL: a SHA-256, and a serial number of up to 20 bytes. */
enum { DIGEST_TEXT_SIZE = 65, SERIAL_TEXT_SIZE = 41 };

/* A join token's id is the start of its SHA-256, and so tells nothing of its secret. */
enum { TOKEN_ID_LENGTH = 12 };

/* In a task's environment: the path of a file that holds "RUN_ID:SECRET@MASTER". */
#define TASK_CREDENTIAL_VARIABLE "MEZZO_TASK_CREDENTIAL"

/* What stands for every anonymous caller where a user's name is wanted. */
#define ANONYMOUS_NAME "(anonymous)"

struct identity {
    enum identity_kind kind;
    char name[MAX_NAME_LENGTH + 1];      /* a user's name or an agent's hostname */
    char principal[MAX_NAME_LENGTH + 1]; /* of --credentials, if it showed that secret */
    bool no_system_account;              /* its tasks may not run as one */

    char run_id[UUID_TEXT_SIZE]; /* if it is a process of that run, and known only as that */

    bool is_vouched_for; /* by a standby, on whose socket it is a local user */

    /* The rest describes the certificate, and is empty without one. */
    char serial[SERIAL_TEXT_SIZE];
    char key_digest[DIGEST_TEXT_SIZE];
    char issuer[DIGEST_TEXT_SIZE]; /* the digest of its CA's key */
    int64_t expires_ms;
};

const char *identity_kind_name(enum identity_kind kind);
struct identity identity_of(enum identity_kind kind, const char *name);
/* Returns -1 for a reader, with the reason and the remedy. */
int identity_check_not_reader(const struct identity *identity, struct error *err);
/* An operator, or that very user. */
bool identity_may_act_for(const struct identity *identity, const char *user);

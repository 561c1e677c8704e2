/* The state of the credentials, which no file outside this folder can see. */
#pragma once

#include "master/core/credentials/credentials.h"

struct certificate {
    CertificateRow row; /* with strings of its own */
    uint64_t serial;    /* in credentials.certificates */
    /* These two are on the timers' clock: see expiry.h. */
    int64_t good_until_ms;
    int64_t kept_until_ms;
    struct link name_link;
    struct link revoked_link;
};

struct credentials {
    struct ordered_set certificates;
    struct map certificates_by_serial;
    struct multimap certificates_by_name;
    struct list revoked_certificates; /* except those of agents */

    struct ordered_set tokens;
    struct map tokens_by_digest;

    RotationRow **rotations; /* oldest first */
    size_t rotation_count;
    uint64_t rotation_ticket; /* of a step that is yet to take effect; or 0 */

    struct timer sweep;
};

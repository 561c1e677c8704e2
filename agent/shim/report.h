/* What the shim's child, and the fetcher, tell the shim on the way to becoming the task. The pipe
 * is closed by a successful exec. The fetcher is the user's process, so the shim trusts none of it.
 */
#pragma once

#include "common/base/error.h"

enum report_kind {
    REPORT_FAILED,
    REPORT_FETCHING, /* repeated whenever there is progress */
    REPORT_FETCHED,
};

/* Small enough to be written whole or not at all. */
struct report {
    enum report_kind kind;
    int exit_code; /* of a failure, as a shell would give it; or 0 */
    struct error message;
};

/* Where the fetcher finds these. Its standard input is the "start" packet. */
enum { FETCHER_REPORT_FD = 3, FETCHER_CACHE_FD = 4 };

/* Runs podman, with no shell and none of the task's environment. A call owns its words and its
 * output until podman_call_free. */
#pragma once

#include <jansson.h>

#include "common/base/arena.h"
#include "common/base/buf.h"
#include "common/base/error.h"

struct podman_call {
    const char *program;
    const char *scratch; /* its HOME and TMPDIR, so that root's own logins are not found */
    /* It runs in a mount namespace of its own, so that the mounts of a user's store end with the
     * call however that ends. */
    bool hides_mounts;
    /* It runs to its end even if this process is killed, and holds this one's locks until then. */
    bool must_finish;
    bool is_pull;
    /* This is called now and then while podman reads, with the bytes so far. It may be NULL. */
    void (*on_progress)(const void *context, int64_t bytes);
    const void *context;

    struct arena arena;
    const char **words;
    size_t count;
    struct buf output;
};

#define AUTO_PODMAN AUTO(podman_call_free)

void podman_add(struct podman_call *call, const char *format, ...) PRINTF_LIKE(2, 3);
/* Adds each of `words`, which spaces separate. */
void podman_add_words(struct podman_call *call, const char *words);
/* Waits for podman. The error is the cause that podman printed. */
int podman_run(struct podman_call *call, struct error *err);
/* Runs an `inspect` call, and returns its one object or NULL. */
json_t *podman_inspect(struct podman_call *call, struct error *err);
void podman_call_free(struct podman_call *call);

/* Returns the text under `outer`, and then `inner` unless that is NULL; or "". */
const char *podman_field(const json_t *object, const char *outer, const char *inner);

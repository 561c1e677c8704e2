/* What MesosSchedulerDriver and V1Mesos both take from their Java object and from the environment.
 * The struct owns all that it points to. */
#pragma once

#include "tools/libmesos/java.h"

struct settings {
    struct arena arena;
    const char *master; /* NULL to find it as masterctl does */
    const Credential *credential;
    int64_t connect_timeout_ms; /* for the first connection; NEVER for no limit */
    char *problem;              /* to be reported through `error`, once the driver is started */
};

void settings_read(struct settings *settings, JNIEnv *env, jobject driver,
                   const char *credential_signature);
void settings_free(struct settings *settings);
/* Returns the error to report when the first connection has timed out. The caller frees it. */
char *settings_describe_timeout(const struct settings *settings, const char *last_failure);

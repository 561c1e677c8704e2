#include "master/core/credentials/credentials.h"

#include "master/core/credentials/ca_rotation.h"
#include "master/core/credentials/certificates.h"
#include "master/core/credentials/join_tokens.h"

enum { SWEEP_MS = HOUR_MS };

struct credentials *credentials_create(void)
{
    return xcalloc(1, sizeof(struct credentials));
}

static void sweep(void *core, struct timer *timer)
{
    struct master *master = core;
    tokens_sweep(master);
    certificates_sweep(master);
    timer_start(&master->timers, timer, SWEEP_MS, sweep);
}

void credentials_start(struct master *master)
{
    timer_start(&master->timers, &master->credentials->sweep, SWEEP_MS, sweep);
}

void credentials_destroy(struct master *master)
{
    timer_stop(&master->timers, &master->credentials->sweep);
    tokens_destroy(master);
    certificates_destroy(master);
    rotation_destroy(master);
    free(master->credentials);
}

const struct ordered_set *credentials_certificates(const struct master *master)
{
    return &master->credentials->certificates;
}

const struct ordered_set *credentials_tokens(const struct master *master)
{
    return &master->credentials->tokens;
}

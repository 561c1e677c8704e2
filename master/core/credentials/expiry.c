#include "master/core/credentials/expiry.h"

#include "master/core/base/machines.h"
#include "master/core/base/model.h"
#include "master/core/credentials/credentials.h"

enum { KEEP_EXPIRED_MS = 7 * DAY_MS };

static bool is_member(const struct master *master, const struct identity *identity)
{
    const struct machine *machine = machine_find(master, identity->name);
    if (!machine)
        return false;
    LIST_EACH (agent, &machine->agents, struct agent, machine_link) {
        if (text_equal(agent->key_digest, identity->key_digest))
            return true;
    }
    return false;
}

int credentials_check_agent_expiry(const struct master *master, struct identity *agent,
                                   struct instant now, struct error *err)
{
    const struct certificate *known =
        map_get(&master->credentials->certificates_by_serial, agent->serial);
    int64_t left_ms = known ? known->good_until_ms - master->timers.now_ms : 0;
    /* The timers' time is that of the last input, which may be a second or two ago. */
    if (left_ms > 0 && now.wall_ms + left_ms > agent->expires_ms + MINUTE_MS &&
        is_member(master, agent))
        agent->expires_ms = now.wall_ms + left_ms;
    if (agent->expires_ms > now.wall_ms)
        return 0;
    return error_set(
        err, "the certificate is refused: it expired at %s, and the master's clock reads %s",
        format_time(agent->expires_ms).text, format_time(now.wall_ms).text);
}

int expiry_check_lifetime(uint64_t lifetime_ms, struct error *err)
{
    if (lifetime_ms < SECOND_MS || lifetime_ms > MAX_LIFETIME_MS)
        return error_set(err, "the lifetime must be between 1s and %s",
                         format_duration(MAX_LIFETIME_MS).text);
    return 0;
}

int64_t expiry_kept_until(const struct master *master, int64_t expires_ms)
{
    int64_t if_doubtful_ms = KEEP_EXPIRED_MS + master->config.agent_certificate_lifetime_ms;
    return master->timers.now_ms +
           time_until_stored_ms(master, expires_ms + KEEP_EXPIRED_MS, if_doubtful_ms);
}

bool expiry_is_long_past(const struct master *master, int64_t expires_ms, int64_t kept_until_ms)
{
    return expires_ms < master->timers.wall_ms - KEEP_EXPIRED_MS &&
           kept_until_ms < master->timers.now_ms;
}

#include "master/auth/agent_hosts.h"

#include "common/base/text.h"

static const char REJOIN[] =
    "remove tls/agent.pem and join with a token from `masterctl token create --hostname`";

static bool resolves_to(const struct agent_evidence *evidence, const char *ip)
{
    for (int i = 0; i < evidence->resolved_count; i++) {
        if (text_equal(address_ip(&evidence->resolved[i]).text, ip))
            return true;
    }
    return false;
}

static int check_not_master(const struct agent_evidence *evidence,
                            const struct master_hosts *masters, const char *host, struct error *err)
{
    if (master_hosts_contain(masters, host))
        return error_set(err,
                         "%s is a master's; give an agent on a master's host a --hostname or --ip "
                         "of its own",
                         host);
    /* The site may have put any names in that master's certificate, which only it has. */
    if (evidence->has_site_ca && evidence->has_other_masters && !evidence->is_named_by_token &&
        master_hosts_contain(masters, evidence->source.text))
        return error_set(err,
                         "%s may be a master's, since the agent calls from a master's host; %s",
                         host, REJOIN);
    return 0;
}

int agent_hosts_check_name(const struct agent_evidence *evidence,
                           const struct master_hosts *masters, struct error *err)
{
    const char *name = evidence->hostname;
    /* Clients overlook an empty label, so the name could pass for another agent's. */
    if (!*name || *name == '.' || strstr(name, "..") || name[strlen(name) - 1] == '.')
        return error_set(err, "'%s' is not the name of one host; change --hostname", name);
    if (check_not_master(evidence, masters, name, err) < 0)
        return -1;
    if (evidence->is_named_by_token || resolves_to(evidence, evidence->source.text))
        return 0;
    if (evidence->resolved_count > 0)
        return error_set(
            err, "the master finds %s at %s, but the agent calls from %s; correct DNS, or %s", name,
            address_ip(&evidence->resolved[0]).text, evidence->source.text, REJOIN);
    /* A name that leads nowhere is nobody else's, if the master knows everyone whom the CA serves.
     */
    if (!evidence->hostname_is_shared && !evidence->has_other_masters && !evidence->has_site_ca)
        return 0;
    return error_set(err,
                     "the master cannot look up %s, which may be another host's name; add it "
                     "to DNS, or %s",
                     name, REJOIN);
}

int agent_hosts_check_address(const struct agent_evidence *evidence,
                              const struct master_hosts *masters, struct error *err)
{
    const char *ip = evidence->ip;
    if (check_not_master(evidence, masters, ip, err) < 0)
        return -1;
    if (text_equal(ip, evidence->source.text) ||
        (evidence->is_named_by_token && resolves_to(evidence, ip)))
        return 0;
    return error_set(err,
                     "the agent advertises %s, but calls from %s; have DNS give that address for "
                     "its hostname, and %s",
                     ip, evidence->source.text, REJOIN);
}

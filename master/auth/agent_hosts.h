/* Decides which of the name and the address that an agent advertises go into its server
 * certificate. An agent's word is not enough for either, and a master's is never given. */
#pragma once

#include "common/net/address.h"
#include "master/auth/master_hosts.h"

enum { MAX_RESOLVED = 16 };

/* The texts are as host_canonical gives them. */
struct agent_evidence {
    char *hostname;
    char *ip;
    struct ip_text source;                 /* of the agent's connection */
    struct address resolved[MAX_RESOLVED]; /* the hostname's addresses, as the master finds them */
    int resolved_count;
    bool is_named_by_token;
    bool hostname_is_shared; /* with another agent */
    bool has_other_masters;
    bool has_site_ca; /* which clients may trust for more than this cluster */
};

/* Each fails with the reason and the remedy. */
int agent_hosts_check_name(const struct agent_evidence *evidence,
                           const struct master_hosts *masters, struct error *err);
int agent_hosts_check_address(const struct agent_evidence *evidence,
                              const struct master_hosts *masters, struct error *err);

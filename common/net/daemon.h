/* What master and agent do alike before they begin: flags, the log, the work directory, the name.
 */
#pragma once

#include "common/base/flags.h"
#include "common/net/address.h"
#include "common/wire/pb.h"

struct daemon_options {
    const char *work_dir;
    const char *ip;
    const char *advertise_ip;
    const char *hostname;
    bool hostname_lookup;
    bool root_submissions;
    const char *logging_level;
    bool quiet;
    const char *domain_text;
    DomainInfo *domain; /* may be NULL */
};

extern const struct flag daemon_flags[];

/* Mesos flags of both daemons, to begin the lists of `struct foreign_flags` with. */
#define COMMON_IGNORED_FLAGS                                                                \
    "advertise_port", "ip_discovery_command", "log_dir", "logbufsecs", "external_log_file", \
        "zk_session_timeout", "http_authenticators", "authenticate_http_readonly",          \
        "authenticate_http_readwrite"
#define COMMON_UNSAFE_FLAGS "firewall_rules", "modules", "modules_dir", "hooks"

/* Parses the command line, and exits if it is wrong or asks only for help. */
void daemon_parse_flags(struct flag_set *flags, struct daemon_options *options, int argc,
                        char **argv);
/* Creates and locks the work directory for the life of the process. Makes `work_dir` absolute and
 * fills in `hostname`, with strings in `arena`. */
int daemon_prepare(struct daemon_options *options, struct arena *arena, struct error *err);
/* The address that others are told, if the flags settle it. */
bool daemon_advertised_address(const struct daemon_options *options, struct address *address);

struct flag_values {
    Flag **items;
    size_t count;
};

/* Those that are set and are no secret, for /flags. */
struct flag_values daemon_flag_values(const struct flag_set *flags, struct arena *arena);
void flag_values_write_json(struct flag_values flags, struct buf *out); /* as the member `flags` */

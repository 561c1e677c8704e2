/* The start-up that master and agent share: flags, the log, the work directory and the hostname. */
#pragma once

#include "common/codec/pb.h"
#include "common/flags/flags.h"
#include "common/net/address.h"
#include "common/net/loopback.h"

struct daemon_options {
    const char *work_dir;
    const char *ip;
    const char *advertise_ip;
    const char *hostname;
    bool hostname_lookup;
    bool root_submissions;
    struct loopback_rule loopback;
    const char *logging_level;
    const char *log_dir;
    bool quiet;
    bool check_config;
    bool print_config;
    const char *domain_text;
    DomainInfo *domain; /* may be NULL */
};

extern const struct flag daemon_flags[];

/* Parses the command line, after adding --check_config and the unsupported flags of both of Mesos's
 * daemons. `flags` must leave its last group and its last table of unsupported flags free for
 * those. Exits if the command line is wrong or asks only for help. Nothing is logged from then
 * until daemon_start_log. */
void daemon_parse_flags(struct flag_set *flags, struct daemon_options *options, int argc,
                        char **argv);
/* Says what is wrong and where it was set, and exits. */
_Noreturn void daemon_refuse(const struct flag_set *flags, struct error *err);
/* Opens the log, and explains the flags that have no effect. */
void daemon_start_log(struct flag_set *flags, const struct daemon_options *options);
/* Checks, for --check_config, what daemon_prepare and listening would refuse. Fills in
 * `hostname`. */
int daemon_check_machine(struct daemon_options *options, struct arena *arena, struct error *err);
/* Says that the configuration is valid, and exits. */
_Noreturn void daemon_pass_check(void);
/* Creates and locks the work directory for the life of the process. Makes `work_dir` absolute and
 * fills in `hostname`, with strings in `arena`. */
int daemon_prepare(struct daemon_options *options, struct arena *arena, struct error *err);
/* Gives the address that others are told. Returns false unless the flags determine it. */
bool daemon_advertised_address(const struct daemon_options *options, struct address *address);

struct flag_values {
    Flag **items;
    size_t count;
};

/* Returns the flags that are set and are no secret, for /flags. */
struct flag_values daemon_flag_values(const struct flag_set *flags, struct arena *arena);
void flag_values_write_json(struct flag_values flags, struct buf *out); /* as the member `flags` */

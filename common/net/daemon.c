#include "common/net/daemon.h"

#include <errno.h>

#include "common/base/file.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/net/loop.h"
#include "common/net/service.h"
#include "common/wire/json.h"
#include "common/wire/vocabulary.h"

#define OPTION(member) offsetof(struct daemon_options, member)

const struct flag daemon_flags[] = {
    { "work_dir", FLAG_PATH, OPTION(work_dir), NULL, "Where state is kept. Required." },
    { "ip", FLAG_TEXT, OPTION(ip), NULL,
      "Listen on this address and on loopback, rather than on every address." },
    { "advertise_ip", FLAG_TEXT, OPTION(advertise_ip), NULL, "The address that others are told." },
    { "hostname", FLAG_TEXT, OPTION(hostname), NULL,
      "The name that others are told. It need not resolve." },
    { "hostname_lookup", FLAG_BOOL, OPTION(hostname_lookup), "true",
      "Without --hostname, use the machine's full name. If false, use its address." },
    { "domain", FLAG_TEXT, OPTION(domain_text), NULL,
      "The fault domain, as Mesos's JSON: its region and its zone." },
    { "root_submissions", FLAG_BOOL, OPTION(root_submissions), NULL,
      "Allow tasks to run as uid 0. Master and agent must both allow it." },
    { "logging_level", FLAG_TEXT, OPTION(logging_level), "INFO",
      "DEBUG, INFO, WARNING or ERROR. The log goes to stderr." },
    { "quiet", FLAG_BOOL, OPTION(quiet), NULL, "Log only errors." },
    { 0 },
};

static int check_ip(const char *flag, const char *ip, struct error *err)
{
    struct address address;
    return !ip || address_from_ip(&address, ip, 0)
               ? 0
               : error_set(err, "--%s: '%s' is not an IP address", flag, ip);
}

static int check_options(const struct flag_set *flags, const struct daemon_options *options,
                         enum log_level *level, struct error *err)
{
    if (flags->operands.count)
        return error_set(err, "unexpected argument '%s'; flags look like --name=value",
                         flags->operands.items[0]);
    if (!options->work_dir)
        return error_set(err, "--work_dir is required: it names the directory where state is kept");
    if (!log_parse_level(options->logging_level, level))
        return error_set(err, "--logging_level: '%s' is not DEBUG, INFO, WARNING or ERROR",
                         options->logging_level);
    if (options->hostname && check_hostname(options->hostname, err) < 0)
        return error_wrap(err, "--hostname");
    return check_ip("ip", options->ip, err) < 0
               ? -1
               : check_ip("advertise_ip", options->advertise_ip, err);
}

static int read_domain(struct daemon_options *options, struct arena *arena, struct error *err)
{
    const char *text = options->domain_text;
    if (!text)
        return 0;
    options->domain = json_read_message(DomainInfo_DESCRIPTOR, text, strlen(text), arena, err);
    if (!options->domain)
        return error_wrap(err, "--domain");
    return options->domain->fault_domain
               ? 0
               : error_set(err, "--domain: expected {\"fault_domain\": {\"region\": {\"name\": "
                                "...}, \"zone\": {\"name\": ...}}}");
}

void daemon_parse_flags(struct flag_set *flags, struct daemon_options *options, int argc,
                        char **argv)
{
    struct error err;
    enum log_level level = LOG_LEVEL_INFO;
    process_prepare();
    service_prepare();
    log_adapt_to_journal();
    flags_parse_or_exit(flags, (size_t)argc - 1, (const char *const *)argv + 1);
    if (check_options(flags, options, &level, &err) < 0 ||
        read_domain(options, &flags->arena, &err) < 0) {
        say("%s", err.text);
        exit(EXIT_USAGE);
    }
    log_set_level(options->quiet ? LOG_LEVEL_ERROR : level);
}

bool daemon_advertised_address(const struct daemon_options *options, struct address *address)
{
    const char *ip = options->advertise_ip ? options->advertise_ip : options->ip;
    return ip && address_from_ip(address, ip, 0) && !address_is_wildcard(address);
}

static char *default_hostname(const struct daemon_options *options)
{
    struct address address;
    if (options->hostname_lookup)
        return host_name(true);
    if (!daemon_advertised_address(options, &address))
        address = address_of_machine();
    return xstrdup(address_ip(&address).text);
}

int daemon_prepare(struct daemon_options *options, struct arena *arena, struct error *err)
{
    /* Users must be able to pass through it, to a sandbox or to the socket. */
    if (make_directories(options->work_dir, 0755, err) < 0 ||
        lock_directory(options->work_dir, err) < 0)
        return -1;
    AUTO_FREE char *absolute = realpath(options->work_dir, NULL);
    if (!absolute)
        return error_sys(err, errno, "resolve %s", options->work_dir);
    options->work_dir = arena_strdup(arena, absolute);
    if (options->hostname)
        return 0;
    AUTO_FREE char *hostname = default_hostname(options);
    options->hostname = arena_strdup(arena, hostname);
    return check_hostname(hostname, err) < 0
               ? error_wrap(err, "this machine's name will not do, so pass --hostname")
               : 0;
}

struct flag_values daemon_flag_values(const struct flag_set *flags, struct arena *arena)
{
    struct flag_values values = { 0 };
    for (size_t i = 0; i < COUNT_OF(flags->groups); i++) {
        for (const struct flag *flag = flags->groups[i].flags; flag && flag->name; flag++) {
            char *value = arena_strdup(arena, flag_format(flag, flags->groups[i].target, arena));
            if (!value)
                continue;
            text_repair(value);
            ARENA_APPEND(arena, values.items, values.count,
                         ARENA_MSG(arena, Flag, .name = flag->name, .value = value));
        }
    }
    return values;
}

void flag_values_write_json(struct flag_values flags, struct buf *out)
{
    json_raw(out, "flags", "{");
    for (size_t i = 0; i < flags.count; i++)
        json_text(out, flags.items[i]->name, flags.items[i]->value);
    buf_putc(out, '}');
}

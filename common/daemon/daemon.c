#include "common/daemon/daemon.h"

#include <errno.h>
#include <malloc.h>

#include "common/base/file.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/codec/json.h"
#include "common/codec/json_config.h"
#include "common/daemon/mesos_flags.h"
#include "common/daemon/sd_notify.h"
#include "common/loop/loop.h"
#include "common/model/mesos_rules.h"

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
      "The fault domain, as Mesos's JSON: its region and its zone.", .is_json = true },
    { "root_submissions", FLAG_BOOL, OPTION(root_submissions), NULL,
      "Allow tasks to run as uid 0. Master and agent must both allow it." },
    { "loopback_accounts", FLAG_TEXT, OPTION(loopback.accounts), NULL,
      "System accounts that may do more than read when they call over TCP from this host, "
      "separated by commas. --root_submissions adds root." },
    { "logging_level", FLAG_TEXT, OPTION(logging_level), "INFO",
      "DEBUG, INFO, WARNING or ERROR. The log goes to stderr." },
    { "log_dir", FLAG_PATH, OPTION(log_dir), NULL,
      "Also append the log to a file in this directory, named after the program." },
    { "quiet", FLAG_BOOL, OPTION(quiet), NULL, "Log only errors to stderr." },
    { 0 },
};

/* These work on the command line alone. In a file they would end every start at once, and with
 * success. */
static const struct flag check_flags[] = {
    { "check_config", FLAG_BOOL, OPTION(check_config), NULL,
      "Check the settings and the files that they name, change nothing, and exit." },
    { "print_config", FLAG_BOOL, OPTION(print_config), NULL,
      "Print the settings that are in force and are no secret, and exit." },
    { 0 },
};

static int check_ip(const char *flag, const char *ip, struct error *err)
{
    struct address address;
    return !ip || address_from_ip(&address, ip, 0)
               ? 0
               : error_about_flag(err, flag, ": '%s' is not an IP address", ip);
}

/* Names an operand by its place and not its text, because a stray space may have cut it off a
 * secret's flag. */
static int check_operands(const struct flag_set *flags, char **argv, struct error *err)
{
    for (int i = 1; flags->operands.count && argv[i]; i++) {
        if (argv[i] == flags->operands.items[0])
            return error_set(err, "unexpected argument in place %d; flags look like --name=value",
                             i);
    }
    return 0;
}

static int check_options(const struct daemon_options *options, struct error *err)
{
    enum log_level level;
    if (!options->work_dir)
        return error_about_flag(err, "work_dir",
                                " is required: it names the directory where state is kept");
    if (!log_parse_level(options->logging_level, &level))
        return error_about_flag(err, "logging_level", ": '%s' is not DEBUG, INFO, WARNING or ERROR",
                                options->logging_level);
    if (options->hostname && check_hostname(options->hostname, err) < 0)
        return error_in_flag(err, "hostname");
    return check_ip("ip", options->ip, err) < 0
               ? -1
               : check_ip("advertise_ip", options->advertise_ip, err);
}

static int read_domain(struct daemon_options *options, struct arena *arena, struct error *err)
{
    const char *text = options->domain_text;
    if (!text)
        return 0;
    options->domain = json_config_read(DomainInfo_DESCRIPTOR, NULL, text, arena, err);
    if (!options->domain)
        return error_in_flag(err, "domain");
    return options->domain->fault_domain
               ? 0
               : error_about_flag(err, "domain",
                                  ": expected {\"fault_domain\": {\"region\": {\"name\": "
                                  "...}, \"zone\": {\"name\": ...}}}");
}

static _Noreturn void print_config(struct flag_set *flags)
{
    struct flag_values values = daemon_flag_values(flags, &flags->arena);
    for (size_t i = 0; i < values.count; i++)
        printf("%s = %s\n", values.items[i]->name, values.items[i]->value);
    exit(EXIT_SUCCESS);
}

void daemon_parse_flags(struct flag_set *flags, struct daemon_options *options, int argc,
                        char **argv)
{
    struct error err;
    process_prepare();
    sd_notify_prepare();
    log_adapt_to_journal();
    log_set_level(LOG_LEVEL_NONE);
    flags->groups[COUNT_OF(flags->groups) - 1] =
        (struct flag_group){ .flags = check_flags, .target = options, .command_line_only = true };
    flags->unsupported[COUNT_OF(flags->unsupported) - 1] = mesos_daemon_flags;
    flags->unsupported_variables = libprocess_variables;
    flags_parse_or_exit(flags, (size_t)argc - 1, (const char *const *)argv + 1);
    if (check_operands(flags, argv, &err) < 0 || check_options(options, &err) < 0 ||
        read_domain(options, &flags->arena, &err) < 0)
        daemon_refuse(flags, &err);
    if (options->print_config)
        print_config(flags);
    options->loopback.includes_root = options->root_submissions;
}

/* Logs the warnings whatever --logging_level and --quiet say. */
static void log_warnings(const struct flag_set *flags)
{
    log_set_level(LOG_LEVEL_WARNING);
    for (size_t i = 0; i < flags->warnings.count; i++)
        log_warn("%s", flags->warnings.items[i]);
}

void daemon_refuse(const struct flag_set *flags, struct error *err)
{
    log_warnings(flags);
    flags_locate(flags, err);
    say("%s", err->text);
    exit(EXIT_USAGE);
}

static int open_log_file(const struct daemon_options *options, struct error *err)
{
    static char *path; /* outlives the flags, since the log does */
    if (options->check_config)
        return check_directory_usable(options->log_dir, err);
    path = xasprintf("%s/%s.log", options->log_dir, program_invocation_short_name);
    return make_directories(options->log_dir, 0755, err) < 0 ? -1 : log_add_file(path, err);
}

void daemon_start_log(struct flag_set *flags, const struct daemon_options *options)
{
    struct error err;
    enum log_level level = LOG_LEVEL_INFO;
    if (options->log_dir && open_log_file(options, &err) < 0) {
        error_in_flag(&err, "log_dir");
        daemon_refuse(flags, &err);
    }
    log_warnings(flags);
    flags->warnings = (struct flag_list){ 0 };
    log_parse_level(options->logging_level, &level);
    log_set_level(options->check_config ? LOG_LEVEL_WARNING : level);
    log_set_quiet(options->quiet && !options->check_config);
}

void daemon_pass_check(void)
{
    printf("%s: the configuration is valid\n", program_invocation_short_name);
    exit(EXIT_SUCCESS);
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

static int fill_in_hostname(struct daemon_options *options, struct arena *arena, struct error *err)
{
    if (options->hostname)
        return 0;
    AUTO_FREE char *hostname = default_hostname(options);
    options->hostname = arena_strdup(arena, hostname);
    return check_hostname(hostname, err) < 0
               ? error_wrap(err, "this machine's name will not do, so pass --hostname")
               : 0;
}

/* Binds to the address but not the port, which a running daemon may have. */
static int check_own_address(const char *ip, struct error *err)
{
    struct address address;
    address_from_ip(&address, ip, 0);
    AUTO_CLOSE int fd = socket(address.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    return fd < 0 || bind(fd, &address.any, address.length) < 0
               ? error_about_flag(err, "ip", ": listen on %s: %s", ip, strerror(errno))
               : 0;
}

int daemon_check_machine(struct daemon_options *options, struct arena *arena, struct error *err)
{
    if (check_directory_usable(options->work_dir, err) < 0)
        return error_in_flag(err, "work_dir");
    return options->ip && check_own_address(options->ip, err) < 0
               ? -1
               : fill_in_hostname(options, arena, err);
}

/* Left to itself, glibc comes to keep blocks of up to 32 MiB in each thread's own heap, where they
 * count against a limit on memory long after they were freed. */
static void return_large_blocks_when_freed(void)
{
    mallopt(M_MMAP_THRESHOLD, ARENA_HUGE_BLOCK_SIZE);
    mallopt(M_TRIM_THRESHOLD, 4 * ARENA_HUGE_BLOCK_SIZE);
}

int daemon_prepare(struct daemon_options *options, struct arena *arena, struct error *err)
{
    return_large_blocks_when_freed();
    /* Users must be able to pass through it, to a sandbox or to the socket. */
    if (make_directories(options->work_dir, 0755, err) < 0 ||
        lock_directory(options->work_dir, err) < 0)
        return -1;
    AUTO_FREE char *absolute = realpath(options->work_dir, NULL);
    if (!absolute)
        return error_sys(err, errno, "resolve %s", options->work_dir);
    options->work_dir = arena_strdup(arena, absolute);
    return fill_in_hostname(options, arena, err);
}

struct flag_values daemon_flag_values(const struct flag_set *flags, struct arena *arena)
{
    struct flag_values values = { 0 };
    for (size_t i = 0; i < COUNT_OF(flags->groups); i++) {
        for (const struct flag *flag = flags->groups[i].flags; flag && flag->name; flag++) {
            char *value = arena_strdup(arena, flag_format(flag, flags->groups[i].target, arena));
            if (!value || flags->groups[i].command_line_only)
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

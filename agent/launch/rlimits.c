#include "agent/launch/rlimits.h"

#include <inttypes.h>
#include <stdio.h>

#include "common/base/text.h"
#include "common/base/units.h"

struct kind {
    const char *name;
    const char *setting; /* of a systemd unit */
    int resource;
};

#define KIND(upper, lower)           \
    [RLIMIT_INFO_RLIMIT_TYPE_RLMT_## \
        upper] = { .name = (lower), .setting = "Limit" #upper, .resource = RLIMIT_##upper }

/* The row of the type UNKNOWN is empty. */
static const struct kind kinds[] = {
    KIND(AS, "as"),           KIND(CORE, "core"),         KIND(CPU, "cpu"),
    KIND(DATA, "data"),       KIND(FSIZE, "fsize"),       KIND(LOCKS, "locks"),
    KIND(MEMLOCK, "memlock"), KIND(MSGQUEUE, "msgqueue"), KIND(NICE, "nice"),
    KIND(NOFILE, "nofile"),   KIND(NPROC, "nproc"),       KIND(RSS, "rss"),
    KIND(RTPRIO, "rtprio"),   KIND(RTTIME, "rttime"),     KIND(SIGPENDING, "sigpending"),
    KIND(STACK, "stack"),
};

static struct short_text format_limit(rlim_t value)
{
    struct short_text result = { .text = "unlimited" };
    if (value != RLIM_INFINITY)
        snprintf(result.text, sizeof(result.text), "%" PRIu64, (uint64_t)value);
    return result;
}

static int admit(const struct kind *kind, struct rlimit value, struct task_rlimit *limit,
                 struct error *err)
{
    struct rlimit own = { 0 };
    getrlimit(kind->resource, &own);
    if (value.rlim_cur > value.rlim_max)
        return error_set(err, "its soft limit of %s, %s, is above its hard limit, %s", kind->name,
                         format_limit(value.rlim_cur).text, format_limit(value.rlim_max).text);
    if (value.rlim_max > own.rlim_max)
        return error_set(err,
                         "it asks for %s=%s, and the agent's own hard limit is %s; ask for no "
                         "more, or have the operator raise %s of mezzo-agent.service",
                         kind->name, format_limit(value.rlim_max).text,
                         format_limit(own.rlim_max).text, kind->setting);
    *limit = (struct task_rlimit){ .name = kind->name, .resource = kind->resource, .value = value };
    return 0;
}

int rlimits_read_info(const RLimitInfoRLimit *info, struct task_rlimit *limit, struct error *err)
{
    if ((size_t)info->type >= COUNT_OF(kinds) || !kinds[info->type].name)
        return error_set(err, "each limit in its rlimit_info needs a `type`, such as RLMT_NOFILE");
    const struct kind *kind = &kinds[info->type];
    if (info->has_soft != info->has_hard)
        return error_set(err,
                         "its limit of %s needs both `soft` and `hard`, or neither for no limit",
                         kind->name);
    struct rlimit value = { .rlim_cur = info->has_soft ? info->soft : RLIM_INFINITY,
                            .rlim_max = info->has_hard ? info->hard : RLIM_INFINITY };
    return admit(kind, value, limit, err);
}

static bool parse_limit(const char *text, rlim_t *value)
{
    struct error ignored;
    int64_t number = 0;
    *value = RLIM_INFINITY;
    if (text_equal(text, "-1") || text_equal(text, "unlimited"))
        return true;
    if (!text || parse_integer(text, &number, &ignored) < 0 || number < 0)
        return false;
    *value = (rlim_t)number;
    return true;
}

static const struct kind *kind_named(const char *name, struct error *err)
{
    AUTO_BUF struct buf names = { 0 };
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        if (!kinds[i].name)
            continue;
        if (text_equal(kinds[i].name, name))
            return &kinds[i];
        buf_separate(&names, ", ");
        buf_puts(&names, kinds[i].name);
    }
    error_set(err, "'%.100s' is not the name of a ulimit; these are: %s", name, buf_text(&names));
    return NULL;
}

int rlimits_read_ulimit(const char *text, struct task_rlimit *limit, struct error *err)
{
    AUTO_FREE char *copy = xstrdup(text);
    char *rest = copy;
    const struct kind *kind = kind_named(strsep(&rest, "="), err);
    const char *soft = strsep(&rest, ":");
    struct rlimit value;
    if (!kind)
        return -1;
    if (!parse_limit(soft, &value.rlim_cur) || !parse_limit(text_or(rest, soft), &value.rlim_max))
        return error_set(err, "the ulimit '%.100s' is not NAME=SOFT[:HARD], as in nofile=1024:4096",
                         text);
    /* Compose files commonly ask for no limit, by which they mean the most that can be had. And
     * mesos-compose puts the hard limit first. */
    struct rlimit own = { 0 };
    getrlimit(kind->resource, &own);
    rlim_t first = value.rlim_cur == RLIM_INFINITY ? own.rlim_max : value.rlim_cur;
    rlim_t second = value.rlim_max == RLIM_INFINITY ? own.rlim_max : value.rlim_max;
    value = (struct rlimit){ .rlim_cur = MIN(first, second), .rlim_max = MAX(first, second) };
    return admit(kind, value, limit, err);
}

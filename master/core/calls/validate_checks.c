#include "master/core/calls/validate_checks.h"

#include "master/core/calls/validate.h"

static int check_probe_command(const CommandInfo *command, struct error *err)
{
    if (!command || !command->value)
        return error_set(err, "the type COMMAND needs a `command` with a `value`");
    return validate_environment(command, err);
}

static int check_port(const char *type, bool is_there, uint32_t port, struct error *err)
{
    if (!is_there)
        return error_set(err, "the type %s needs the member of that name", type);
    return port && port <= UINT16_MAX ? 0 : error_set(err, "%u is not a port", port);
}

static int check_url(const char *scheme, const char *path, struct error *err)
{
    if (scheme && !text_equal(scheme, "http") && !text_equal(scheme, "https"))
        return error_set(err, "the scheme must be http or https, not '%.50s'", scheme);
    if (path && *path != '/')
        return error_set(err, "the path '%.255s' must begin with '/'", path);
    return 0;
}

static int check_seconds(double delay, double interval, double timeout, double grace,
                         struct error *err)
{
    if (delay >= 0 && interval >= 0 && timeout >= 0 && grace >= 0)
        return 0;
    return error_set(err, "one of its times is negative, or not a number");
}

static int check_health_check(const HealthCheck *check, struct error *err)
{
    if (check_seconds(check->delay_seconds, check->interval_seconds, check->timeout_seconds,
                      check->grace_period_seconds, err) < 0)
        return -1;
    switch (health_check_type(check)) {
    case HEALTH_CHECK_TYPE_COMMAND:
        return check_probe_command(check->command, err);
    case HEALTH_CHECK_TYPE_HTTP:
        if (!check->http)
            return check_port("HTTP", false, 0, err);
        if (check_port("HTTP", true, check->http->port, err) < 0)
            return -1;
        return check_url(check->http->scheme, check->http->path, err);
    case HEALTH_CHECK_TYPE_TCP:
        return check_port("TCP", check->tcp != NULL, check->tcp ? check->tcp->port : 0, err);
    default:
        return error_set(err, "its `type` must be COMMAND, HTTP or TCP");
    }
}

static int check_check(const CheckInfo *check, struct error *err)
{
    if (check_seconds(check->delay_seconds, check->interval_seconds, check->timeout_seconds, 0,
                      err) < 0)
        return -1;
    switch (check->type) {
    case CHECK_INFO_TYPE_COMMAND:
        return check_probe_command(check->command ? check->command->command : NULL, err);
    case CHECK_INFO_TYPE_HTTP:
        if (!check->http)
            return check_port("HTTP", false, 0, err);
        if (check_port("HTTP", true, check->http->port, err) < 0)
            return -1;
        return check_url(NULL, check->http->path, err);
    case CHECK_INFO_TYPE_TCP:
        return check_port("TCP", check->tcp != NULL, check->tcp ? check->tcp->port : 0, err);
    default:
        return error_set(err, "its `type` must be COMMAND, HTTP or TCP");
    }
}

int validate_checks(const struct proposed_task *proposed, struct error *err)
{
    const TaskInfo *task = proposed->task;
    if (task->health_check && check_health_check(task->health_check, err) < 0)
        return error_wrap(err, "health_check");
    if (task->check && check_check(task->check, err) < 0)
        return error_wrap(err, "check");
    return 0;
}

#include "master/core/query/explain.h"

#include "master/core/alloc/constraints.h"
#include "master/core/alloc/earmarks.h"
#include "master/core/alloc/eligibility.h"
#include "master/core/alloc/filters.h"
#include "master/core/alloc/quota.h"
#include "master/core/alloc/roles.h"
#include "master/core/base/lookups.h"
#include "master/core/base/model.h"
#include "master/core/base/peers.h"
#include "master/core/blacklist/blacklist.h"
#include "master/core/cluster/maintenance.h"

/* An answer has at most this many surveys, as each looks at every agent. */
enum { MAX_SURVEYS = 20 };

#define CAUSE(name, ...) [OBSTACLE_##name] = { __VA_ARGS__ }

static const struct {
    const char *name;
    const char *description; /* follows "3 are" */
    const char *remedy;
} causes[OBSTACLES] = {
    [NO_OBSTACLE] = { "free", "able to take it now" },
    CAUSE(TOO_SMALL, "too_small", "too small", "ask for less"),
    CAUSE(RESERVED, "reserved", "reserved for other roles",
          "use such a role; `masterctl reservations` lists them"),
    CAUSE(CONSTRAINT, "constraint", "ruled out by its constraints",
          "loosen those; `masterctl agents` shows the attributes"),
    CAUSE(GPU_AGENT, "gpu_agent", "kept for work that needs GPUs",
          "ask for a GPU, or declare the GPU_RESOURCES capability"),
    CAUSE(REGION, "region", "in another region", "declare the REGION_AWARE capability"),
    CAUSE(BLACKLISTED, "blacklisted", "on the blacklist",
          "wait, or `masterctl blacklist remove HOST`"),
    CAUSE(DRAINING, "draining", "drained", "an operator can `masterctl undrain HOST`"),
    CAUSE(HELD, "held", "held back", "`masterctl agents` says why"),
    CAUSE(BACKED_OFF, "doubted", "given little work after failures", "that passes by itself"),
    CAUSE(RECOVERING, "new_leader",
          "not offered until a new leader knows how much of its quota the role uses",
          "that takes until all agents are back, and at most 30 seconds"),
    CAUSE(DISCONNECTED, "disconnected", "not offered while it is disconnected",
          "start its scheduler"),
    CAUSE(SUPPRESSED, "suppressed", "not offered because it has suppressed offers",
          "it must send REVIVE, if it has work"),
    CAUSE(UNANSWERED, "unanswered", "not offered until it answers the offer that it has",
          "its scheduler may be stuck"),
    CAUSE(SATISFIED, "satisfied", "not needed, as it has offers for all that it asked for",
          "it must answer those"),
    CAUSE(BUSY, "busy", "busy with other tasks", "wait for tasks to end, or ask for less"),
    CAUSE(BELOW_MINIMUM, "below_minimum", "left with less than --min_allocatable_resources",
          "wait for tasks to end"),
    CAUSE(LIMIT, "quota_limit", "beyond the role's quota",
          "wait for its tasks to end, or have an operator raise it with `masterctl quota set`"),
    CAUSE(GUARANTEES, "guaranteed", "kept free for other roles' guarantees",
          "`masterctl roles` shows them; an operator can guarantee this role some too"),
    CAUSE(FILTER, "filtered", "declined by the framework itself",
          "it can send REVIVE; its own log may say what it missed"),
    CAUSE(OFFERED, "offered", "on offer to a framework that has not answered",
          "such an offer is taken back after --offer_timeout"),
    CAUSE(EARMARKED, "saved", "being freed for a larger task whose turn it is",
          "wait for that to start"),
};

/* A survey counts the agents by obstacle, for one framework role and one size of task. */
struct survey {
    struct master *master;
    const struct framework_role *framework_role;
    struct resource_request *resource_request; /* NULL for any offer */
    const char *wanted;
    size_t counts[OBSTACLES];
    const struct agent *examples[OBSTACLES];
    const struct agent *largest;
};

/* ---- Finding the obstacle on one agent */

static enum obstacle obstacle_to_fit(const struct survey *survey, const struct agent *agent,
                                     const struct resources *available)
{
    struct candidate_offer candidate = { 0 };
    struct offer_source source = { .agent = agent, .available = available };
    enum obstacle obstacle =
        survey->resource_request
            ? eligibility_fit_request(survey->master, survey->framework_role,
                                      survey->resource_request, source, &candidate)
            : eligibility_fit(survey->master, survey->framework_role, source, &candidate);
    resources_free(&candidate.resources);
    return obstacle;
}

static enum obstacle find_obstacle(const struct survey *survey, const struct agent *agent)
{
    enum obstacle obstacle =
        eligibility_by_size(survey->framework_role, survey->resource_request, agent);
    if (!obstacle)
        obstacle = eligibility_of_agent(survey->master, survey->framework_role, agent);
    if (obstacle)
        return obstacle;
    AUTO_RESOURCES struct resources unused = agent_free_resources(agent);
    filters_index_agent(survey->master, agent);
    obstacle = obstacle_to_fit(survey, agent, &unused);
    if (!obstacle) {
        earmarks_subtract_others(survey->master, survey->framework_role, agent, &unused);
        return obstacle_to_fit(survey, agent, &unused) ? OBSTACLE_EARMARKED : NO_OBSTACLE;
    }
    if (obstacle != OBSTACLE_BUSY && obstacle != OBSTACLE_BELOW_MINIMUM)
        return obstacle;
    resources_add(&unused, &agent->offered);
    enum obstacle once_declined = obstacle_to_fit(survey, agent, &unused);
    return once_declined == OBSTACLE_BUSY || once_declined == OBSTACLE_BELOW_MINIMUM
               ? obstacle
               : OBSTACLE_OFFERED;
}

static bool is_larger(const struct survey *survey, const struct agent *agent,
                      const struct agent *other)
{
    const struct resource_request *resource_request = survey->resource_request;
    double difference = resource_request
                            ? resource_request_coverage(resource_request, &agent->total) -
                                  resource_request_coverage(resource_request, &other->total)
                            : 0;
    if (difference > 0 || difference < 0)
        return difference > 0;
    return resources_amount(&agent->total, "cpus") > resources_amount(&other->total, "cpus");
}

/* ---- Wording the answer */

/* Describes the nearest quota limit that leaves no room for what is wanted, or returns NULL. With
 * `if_empty`, only a limit that never would leave room counts. */
static const char *describe_limit(const struct survey *survey, bool if_empty, struct arena *arena)
{
    for (const struct role *role =
             quota_first_limiter(survey->master, survey->framework_role->account.role);
         role; role = role->parent) {
        for (size_t i = 0; role->quota && i < role->quota->n_limits; i++) {
            const char *name = role->quota->limits[i]->name;
            int64_t wanted = survey->resource_request
                                 ? resources_amount(&survey->resource_request->size, name)
                                 : 1;
            int64_t consumed = quota_use(survey->master, role, name);
            int64_t limit = quota_limit(role, name);
            if (wanted && (if_empty ? wanted > limit + resources_amount(&role->reserved, name)
                                    : wanted > limit - consumed))
                return arena_printf(arena, "'%s' has %s of its limit of %s %s", role->name,
                                    format_milli(consumed).text, format_milli(limit).text, name);
        }
    }
    return NULL;
}

static const char *describe_framework(const struct framework *framework, struct arena *arena)
{
    return arena_printf(arena, "%s of %s", framework->id, framework->owner);
}

static const char *describe_filter(const struct survey *survey, const struct agent *agent,
                                   struct arena *arena)
{
    filters_index_agent(survey->master, agent);
    int64_t left_ms =
        filters_blocking(survey->master, survey->framework_role, &(struct resources){ 0 });
    return arena_printf(arena, "for another %s", format_duration(left_ms).text);
}

static const char *describe_example(const struct survey *survey, enum obstacle cause,
                                    struct arena *arena)
{
    const struct agent *agent = survey->examples[cause];
    const struct offer *offer = LIST_HEAD_OF(&agent->offers, struct offer, agent_link);
    AUTO_FREE char *text = NULL;
    switch (cause) {
    case OBSTACLE_BLACKLISTED:
        text = blacklist_describe_entry(agent, survey->framework_role->framework);
        return arena_strdup(arena, text);
    case OBSTACLE_DRAINING:
        return agent->holds[HOLD_DRAINED];
    case OBSTACLE_HELD:
        return agent_first_hold(agent);
    case OBSTACLE_OFFERED:
        return describe_framework(offer->framework_role->framework, arena);
    case OBSTACLE_EARMARKED:
        return describe_framework(earmarks_first(agent)->framework, arena);
    case OBSTACLE_FILTER:
        return describe_filter(survey, agent, arena);
    case OBSTACLE_LIMIT:
        return describe_limit(survey, false, arena);
    case OBSTACLE_GUARANTEES:
        text = resources_describe(quota_owed(survey->master));
        return arena_printf(arena, "%s in all", text);
    default:
        return NULL;
    }
}

static void describe_wait(const struct survey *survey, Explanation *answer, struct buf *line,
                          struct arena *arena)
{
    size_t agents = survey->master->agents.count;
    buf_printf(line, "%s: of %zu agent%s", survey->wanted, agents, plural(agents));
    /* NO_OBSTACLE, which is 0, comes first, and then the obstacles from the last to the first. */
    for (size_t step = OBSTACLES; step > 0; step--) {
        enum obstacle cause = (enum obstacle)(step % OBSTACLES);
        size_t count = survey->counts[cause];
        if (!count)
            continue;
        CauseView *view = ARENA_MSG(
            arena, CauseView, .role = survey->framework_role->account.role->name,
            .wanted = survey->wanted, .cause = causes[cause].name, .agents = (uint32_t)count,
            .description = causes[cause].description,
            .example_hostname = survey->examples[cause]->info->hostname,
            .example = describe_example(survey, cause, arena), .remedy = causes[cause].remedy);
        PB_APPEND(arena, answer, causes, view);
        buf_printf(line, ", %zu %s %s", count, count == 1 ? "is" : "are", view->description);
        if (view->example)
            buf_printf(line, " (%s%s: %s)", count > 1 ? "such as " : "", view->example_hostname,
                       view->example);
    }
}

/* Returns why waiting cannot help, or NULL if it can. */
static const char *describe_never(const struct survey *survey, struct arena *arena)
{
    const size_t *counts = survey->counts;
    const char *limit = survey->resource_request ? describe_limit(survey, true, arena) : NULL;
    if (limit)
        return arena_printf(arena, "%s is beyond the quota: %s", survey->wanted, limit);
    if (!survey->resource_request ||
        counts[OBSTACLE_TOO_SMALL] + counts[OBSTACLE_RESERVED] + counts[OBSTACLE_CONSTRAINT] <
            survey->master->agents.count)
        return NULL;
    if (counts[OBSTACLE_CONSTRAINT])
        return arena_printf(arena, "no agent that is large enough for %s meets the constraints",
                            survey->wanted);
    if (counts[OBSTACLE_RESERVED])
        return arena_printf(
            arena,
            "no agent could ever fit %s in the role '%s': %s is large enough, but is "
            "reserved for other roles",
            survey->wanted, survey->framework_role->account.role->name,
            survey->examples[OBSTACLE_RESERVED]->info->hostname);
    AUTO_RESOURCES struct resources sizes = resources_quantities(&survey->largest->total);
    AUTO_FREE char *largest = resources_describe(&sizes);
    return arena_printf(arena, "no agent could ever fit %s: the largest is %s, with %s",
                        survey->wanted, survey->largest->info->hostname, largest);
}

/* A report is the answer while it is being built, from one survey after another. */
struct report {
    struct master *master;
    const char *hosts_down;
    size_t surveys;
    size_t never_fitting;
    Explanation *answer;
    struct buf message;
    struct arena arena;
};

static void report_request(struct report *report, const struct framework_role *framework_role,
                           struct resource_request *resource_request)
{
    struct arena *arena = &report->arena;
    if (report->surveys == MAX_SURVEYS)
        return;
    report->surveys++;
    AUTO_FREE char *size = resource_request ? resources_describe(&resource_request->size) : NULL;
    struct survey survey = { .master = report->master,
                             .framework_role = framework_role,
                             .resource_request = resource_request };
    if (resource_request)
        survey.wanted = arena_strdup(arena, size);
    else
        survey.wanted =
            arena_printf(arena, "an offer in the role '%s'", framework_role->account.role->name);
    ORDERED_SET_EACH (agent, &report->master->agents, struct agent) {
        enum obstacle cause = find_obstacle(&survey, agent);
        survey.counts[cause]++;
        survey.examples[cause] = agent;
        if (!survey.largest || is_larger(&survey, agent, survey.largest))
            survey.largest = agent;
    }
    buf_separate(&report->message, "; ");
    if (!survey.largest) {
        buf_printf(&report->message, "%s: %s", survey.wanted,
                   report->hosts_down ? "there is no agent"
                                      : "no agent has joined this master yet");
        return;
    }
    AUTO_BUF struct buf line = { 0 };
    describe_wait(&survey, report->answer, &line, arena);
    /* The size of a host that is down is not known, so it may well be large enough. */
    const char *never = report->hosts_down ? NULL : describe_never(&survey, arena);
    if (never)
        report->never_fitting++;
    buf_puts(&report->message, text_or(never, line.data));
}

/* Reports on `size`. If that is empty, reports on each of the framework role's resource requests,
 * or on any offer if it has none. */
static void report_framework_role(struct report *report,
                                  const struct framework_role *framework_role,
                                  const struct resources *size)
{
    if (size->count) {
        report_request(report, framework_role,
                       &(struct resource_request){ .size = *size, .tasks = 1 });
        return;
    }
    if (!framework_role->resource_request_count)
        report_request(report, framework_role, NULL);
    for (size_t i = 0; i < framework_role->resource_request_count; i++) {
        if (framework_role->resource_requests[i].tasks)
            report_request(report, framework_role, &framework_role->resource_requests[i]);
    }
}

/* Reports on a made-up framework, such as `masterctl run` would start. */
static int report_new_framework(struct report *report, const Explain *explain,
                                const struct resources *size, struct error *err)
{
    const char *role = text_or(explain->role, "*");
    struct constraints *constraints = NULL;
    if (role_check_allowed(report->master, role, err) < 0)
        return -1;
    if (explain->constraints) {
        constraints = constraints_compile(explain->constraints, true, err);
        if (!constraints)
            return -1;
    }
    const struct framework_role made_up = { .account = { .role =
                                                             role_acquire(report->master, role) },
                                            .constraints = constraints,
                                            .takes_gpus = resources_amount(size, "gpus") > 0,
                                            .takes_refined = true };
    report_framework_role(report, &made_up, size);
    for (size_t i = 0; i < report->answer->n_causes; i++)
        report->answer->causes[i]->role = role;
    role_release(report->master, made_up.account.role);
    constraints_destroy(constraints);
    return 0;
}

static int report_as_asked(struct report *report, const Explain *explain, struct error *err)
{
    AUTO_RESOURCES struct resources size = { 0 };
    if (resources_from_list(&size, RESOURCES_OF(explain, resources), err) < 0)
        return -1;
    if (!explain->framework_id)
        return report_new_framework(report, explain, &size, err);
    const struct framework *framework =
        framework_find_or_fail(report->master, explain->framework_id, err);
    if (!framework)
        return -1;
    for (size_t i = 0; i < framework->role_count; i++)
        report_framework_role(report, framework->roles[i], &size);
    if (!report->surveys)
        buf_puts(&report->message, "the framework has no role, and so gets no offers");
    return 0;
}

void on_explain(const struct request *request)
{
    AUTO_FREE char *down = maintenance_name_absent_hosts(request->master, HOLD_DOWN);
    struct report report = { .master = request->master,
                             .hosts_down = down,
                             .answer = MSG(Explanation) };
    struct error err;
    if (report_as_asked(&report, request->frame->explain, &err) < 0) {
        request_refuse(request, REFUSAL_CODE_INVALID, "%s", err.text);
    } else {
        if (down)
            buf_printf(&report.message, "; down for maintenance: %s", down);
        report.answer->message = buf_text(&report.message);
        report.answer->has_never_fits = true;
        report.answer->never_fits = report.surveys && report.never_fitting == report.surveys;
        request_answer(request, FRAME(EXPLANATION, .explanation = report.answer));
    }
    buf_free(&report.message);
    arena_free(&report.arena);
}

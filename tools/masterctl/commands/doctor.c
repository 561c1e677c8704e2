/* masterctl doctor: looks for the faults of set-up that later show only as strange failures. */
#include <math.h>
#include <openssl/ssl.h>

#include "common/base/map.h"
#include "common/base/version.h"
#include "common/codec/json.h"
#include "common/loop/worker.h"
#include "common/net/address.h"
#include "common/net/certificate.h"
#include "tools/masterctl/commands/commands.h"
#include "tools/masterctl/lib/listing.h"

enum {
    ANSWER_TIMEOUT_MS = 10 * SECOND_MS,
    MAX_OPEN_REQUESTS = 500,
    RESOLVERS = 16,
    MOST_NAMED = 5,
    SKEW_SECONDS = 2,
    CERTIFICATE_WARNING_MS = 14 * DAY_MS
};

enum check {
    MASTER,
    AGENTS,
    CERTIFICATES,
    CLOCKS,
    VERSIONS,
    HOSTNAMES,
    WORK_DIRS,
    GPUS,
    USER,
    CHECKS
};

static const struct {
    const char *name;
    const char *healthy;
    const char *remedy;
} checks[CHECKS] = {
    { "master", "it answers, and can write its database", "`masterctl status` says more" },
    { "agents", "all are connected, and answer", "see `systemctl status mezzo-agent` there" },
    { "certificates", "none expires within two weeks",
      "agents renew theirs while connected; for a user, `masterctl cert issue`" },
    { "clocks", "all are within 2s of the master's", "run NTP on every host" },
    { "versions", "all are the same", "upgrade the master first, then the rest" },
    { "hostnames", "all resolve from here",
      "frameworks dial the names in offers: mend DNS, or the daemon's --hostname" },
    { "work_dirs", "no agent finds its own unfit for users' tasks",
      "mend it on that host; the agent needs a restart only for another --work_dir" },
    { "gpus", "no agent that answered has any that tasks cannot use",
      "mend that and restart the agent, or choose its GPUs with --gpu_devices or gpus:N" },
    { "user", "every agent that answered knows", "tasks of that user fail there; add the account" },
};

struct doctor {
    struct ctl *ctl;
    const char *user;
    bool json;
    double master_ahead; /* how far the master's clock is ahead of ours, in seconds */
    double master_slack; /* by how much that may be wrong */
    struct buf findings[CHECKS];
    size_t counts[CHECKS];

    struct views agents;
    size_t asked;
    size_t open_requests;
    size_t examined;
    double least_ahead; /* of the agents' clocks, against the master's */
    double most_ahead;
    bool gave_up;
};

struct agent_check {
    struct doctor *doctor;
    const AgentView *agent;
    double asked_at;
    bool is_answered;
};

PRINTF_LIKE(3, 4)
static void note_problem(struct doctor *doctor, enum check check, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    AUTO_FREE char *text = xvasprintf(format, args);
    va_end(args);
    doctor->counts[check]++;
    if (doctor->counts[check] > MOST_NAMED && !doctor->json)
        return;
    buf_separate(&doctor->findings[check], "; ");
    buf_puts(&doctor->findings[check], text);
}

static void check_expiry(struct doctor *doctor, const char *whose, double expires)
{
    if ((expires - wall_seconds()) * SECOND_MS < CERTIFICATE_WARNING_MS)
        note_problem(doctor, CERTIFICATES, "that of %s expires at %s", whose,
                     format_moment(expires).text);
}

static const ClusterStatus *examine_master(struct doctor *doctor)
{
    struct ctl *ctl = doctor->ctl;
    double before = wall_seconds();
    const Frame *answer =
        ctl_ask(ctl, FRAME(READ_STATUS, .read_status = MSG(ReadStatus)), FRAME_BODY_STATUS);
    if (!answer)
        return NULL;
    const ClusterStatus *status = answer->status;
    doctor->master_slack = (wall_seconds() - before) / 2;
    doctor->master_ahead = status->time - before - doctor->master_slack;
    if (fabs(doctor->master_ahead) > SKEW_SECONDS + doctor->master_slack)
        note_problem(doctor, CLOCKS, "this host is %s %s",
                     format_seconds(fabs(doctor->master_ahead)).text,
                     doctor->master_ahead > 0 ? "behind" : "ahead");
    if (!text_equal(status->software, MEZZO_SOFTWARE))
        note_problem(doctor, VERSIONS, "the master is %s, and this is %s", status->software,
                     MEZZO_SOFTWARE);
    if (status->store_trouble)
        note_problem(doctor, MASTER, "it confirms no change, because it %s", status->store_trouble);
    if (status->has_certificate_expires_time)
        check_expiry(doctor, "the master or its CA", status->certificate_expires_time);
    X509 *own = ctl->destination.tls ? SSL_CTX_get0_certificate(ctl->destination.tls) : NULL;
    if (own)
        check_expiry(doctor, "your client file", (double)certificate_expiry_ms(own) / SECOND_MS);
    return status;
}

/* Only each holder's newest certificate counts. Operators see everyone's. */
static bool examine_certificates(struct doctor *doctor)
{
    struct views views = { 0 };
    AUTO(map_free) struct map seen = { 0 };
    if (!listing_fetch_all(doctor->ctl, LIST_REQUEST_KIND_CERTIFICATES, "certificates", true,
                           &views))
        return false;
    for (size_t i = views.count; i-- > 0;) {
        const CertificateView *view = views.items[i];
        char *holder = arena_printf(&doctor->ctl->answers, "the %s %s", view->kind, view->name);
        if (view->revoked || map_get(&seen, holder))
            continue;
        map_put(&seen, holder, holder);
        check_expiry(doctor, holder, view->expires_time);
    }
    return true;
}

/* ---- Agents, through the master */

static void take_examination(struct agent_check *agent_check, const Examination *result)
{
    struct doctor *doctor = agent_check->doctor;
    double slack = (wall_seconds() - agent_check->asked_at) / 2;
    double ahead = result->time - agent_check->asked_at - slack - doctor->master_ahead;
    doctor->least_ahead = doctor->examined ? MIN(doctor->least_ahead, ahead) : ahead;
    doctor->most_ahead = doctor->examined ? MAX(doctor->most_ahead, ahead) : ahead;
    doctor->examined++;
    if (fabs(ahead) > SKEW_SECONDS + slack + doctor->master_slack)
        note_problem(doctor, CLOCKS, "%s is %s %s", agent_check->agent->hostname,
                     format_seconds(fabs(ahead)).text, ahead > 0 ? "ahead" : "behind");
    for (size_t i = 0; i < result->n_work_dir_flaws; i++)
        note_problem(doctor, WORK_DIRS, "on %s, %s", agent_check->agent->hostname,
                     result->work_dir_flaws[i]);
    if (result->gpu_trouble)
        note_problem(doctor, GPUS, "on %s, %s", agent_check->agent->hostname, result->gpu_trouble);
    if (result->has_knows_user && !result->knows_user)
        note_problem(doctor, USER, "%s has no user %s", agent_check->agent->hostname, doctor->user);
}

static void on_examined(void *argument, const Frame *answer)
{
    struct agent_check *agent_check = argument;
    struct doctor *doctor = agent_check->doctor;
    if (doctor->gave_up)
        return;
    agent_check->is_answered = true;
    if (answer && answer->body_case == FRAME_BODY_EXAMINATION)
        take_examination(agent_check, answer->examination);
    else
        note_problem(doctor, AGENTS, "%s was not examined: %s", agent_check->agent->hostname,
                     answer && answer->body_case == FRAME_BODY_REFUSAL
                         ? answer->refusal->message
                         : "the master did not answer");
    doctor->open_requests--;
    event_base_loopbreak(doctor->ctl->base);
}

static void on_timeout(CALLBACK_OF(argument))
{
    struct doctor *doctor = argument;
    doctor->gave_up = true;
    event_base_loopbreak(doctor->ctl->base);
}

static void ask(struct agent_check *agent_check)
{
    struct doctor *doctor = agent_check->doctor;
    const AgentView *agent = agent_check->agent;
    agent_check->is_answered = !text_equal(agent->state, "connected");
    if (agent_check->is_answered) {
        note_problem(doctor, AGENTS, "%s:%u is %s", agent->hostname, agent->port, agent->state);
        return;
    }
    doctor->open_requests++;
    master_connection_request(
        doctor->ctl->connection,
        FRAME(EXAMINE, .examine = MSG(Examine, .agent_id = agent->id, .user = doctor->user)),
        on_examined, agent_check);
}

static void examine_agents(struct doctor *doctor)
{
    struct ctl *ctl = doctor->ctl;
    struct agent_check *agent_checks =
        arena_alloc(&ctl->answers, doctor->agents.count * sizeof(*agent_checks));
    struct event *timeout = evtimer_new(ctl->base, on_timeout, doctor);
    if (!doctor->agents.count)
        note_problem(doctor, AGENTS, "there is none");
    do {
        for (; doctor->asked < doctor->agents.count && doctor->open_requests < MAX_OPEN_REQUESTS;
             doctor->asked++) {
            agent_checks[doctor->asked] =
                (struct agent_check){ .doctor = doctor,
                                      .agent = doctor->agents.items[doctor->asked],
                                      .asked_at = wall_seconds() };
            ask(&agent_checks[doctor->asked]);
        }
        event_after(timeout, ANSWER_TIMEOUT_MS);
    } while (doctor->open_requests && event_base_dispatch(ctl->base) == 0 && !doctor->gave_up &&
             !ctl->failed);
    doctor->gave_up = true;
    event_free(timeout);
    for (size_t i = 0; i < doctor->agents.count; i++) {
        if (i >= doctor->asked || !agent_checks[i].is_answered)
            note_problem(doctor, AGENTS, "%s did not answer in %s",
                         ((const AgentView *)doctor->agents.items[i])->hostname,
                         format_duration(ANSWER_TIMEOUT_MS).text);
    }
}

/* Where all agents agree against the master, its clock is the one to look at, so that finding comes
 * first. */
static void examine_clock_of_master(struct doctor *doctor)
{
    double lead = doctor->most_ahead < 0 ? -doctor->most_ahead : MIN(-doctor->least_ahead, 0);
    if (fabs(lead) * SECOND_MS < MINUTE_MS)
        return;
    AUTO_FREE char *others = buf_take(&doctor->findings[CLOCKS]);
    buf_printf(&doctor->findings[CLOCKS], "the master is %s %s every agent that answered; %s",
               format_seconds(fabs(lead)).text, lead > 0 ? "ahead of" : "behind", others);
}

static void examine_versions(struct doctor *doctor, const ClusterStatus *master)
{
    for (size_t i = 0; i < doctor->agents.count; i++) {
        const AgentView *agent = doctor->agents.items[i];
        if (!text_equal(agent->software, master->software))
            note_problem(doctor, VERSIONS, "%s is %s", agent->hostname,
                         text_or(agent->software, "unnamed"));
    }
}

/* ---- Names */

struct lookup {
    struct work_item work;
    struct doctor *doctor;
    const char *hostname;
    bool resolves;
};

static void resolve(struct work_item *work)
{
    struct lookup *lookup = CONTAINER_OF(work, struct lookup, work);
    struct address address;
    struct error err;
    lookup->resolves = address_resolve(lookup->hostname, 0, &address, 1, &err) > 0;
}

static void on_resolved(struct work_item *work)
{
    AUTO_FREE struct lookup *lookup = CONTAINER_OF(work, struct lookup, work);
    if (!lookup->resolves)
        note_problem(lookup->doctor, HOSTNAMES, "%s does not resolve", lookup->hostname);
}

static void examine_names(struct doctor *doctor, const ClusterStatus *master)
{
    struct worker *resolvers[RESOLVERS];
    AUTO(map_free) struct map seen = { 0 };
    for (size_t i = 0; i < RESOLVERS; i++)
        resolvers[i] = worker_create(doctor->ctl->base);
    for (size_t i = 0; i <= doctor->agents.count; i++) {
        const AgentView *agent = i ? doctor->agents.items[i - 1] : NULL;
        const char *hostname = agent ? agent->hostname : master->hostname;
        if (map_get(&seen, hostname))
            continue;
        map_put(&seen, hostname, &seen);
        worker_submit(resolvers[i % RESOLVERS],
                      &NEW(struct lookup, .work = { .run = resolve, .done = on_resolved },
                           .doctor = doctor, .hostname = hostname)
                           ->work);
    }
    for (size_t i = 0; i < RESOLVERS; i++)
        worker_destroy(resolvers[i]);
}

/* ---- The report */

static void report(struct doctor *doctor, enum check check, struct buf *json)
{
    struct buf *text = &doctor->findings[check];
    size_t count = doctor->counts[check];
    if (!count)
        buf_printf(text, "%s%s%s", checks[check].healthy, check == USER ? " " : "",
                   check == USER ? doctor->user : "");
    if (count > MOST_NAMED && !doctor->json)
        buf_printf(text, "; and %zu more", count - MOST_NAMED);
    json_raw(json, NULL, "{");
    json_text(json, "check", checks[check].name);
    json_bool(json, "ok", !count);
    json_text(json, "message", text->data);
    json_text(json, "remedy", count ? checks[check].remedy : NULL);
    buf_putc(json, '}');
    if (!doctor->json)
        print_line("%-8s%-14s%s", count ? "PROBLEM" : "ok", checks[check].name, text->data);
    if (!doctor->json && count)
        print_line("%22s%s", "", checks[check].remedy);
}

int command_doctor(struct ctl *ctl)
{
    static const struct flag flags[] = {
        { "user", FLAG_TEXT, offsetof(struct doctor, user), NULL,
          "The user to look for on the agents. By default you." },
        { "json", FLAG_BOOL, offsetof(struct doctor, json), NULL,
          "Print one JSON array, with an object for each check." },
        { 0 },
    };
    /* This is static, since an answer may come until the connection is closed. */
    static struct doctor doctor;
    doctor.ctl = ctl;
    ctl_parse(ctl, flags, &doctor, 0);
    const ClusterStatus *master = ctl_connect(ctl) ? examine_master(&doctor) : NULL;
    if (!master || !examine_certificates(&doctor) ||
        !listing_fetch_all(ctl, LIST_REQUEST_KIND_AGENTS, "agents", true, &doctor.agents))
        return EXIT_FAILURE;
    doctor.user = text_or(doctor.user, master->caller);
    examine_agents(&doctor);
    examine_clock_of_master(&doctor);
    examine_versions(&doctor, master);
    examine_names(&doctor, master);
    AUTO_BUF struct buf json = { 0 };
    size_t problems = 0;
    buf_putc(&json, '[');
    for (enum check check = 0; check < CHECKS; check++) {
        report(&doctor, check, &json);
        problems += doctor.counts[check];
    }
    if (doctor.json)
        printf("%s]\n", json.data);
    return problems ? EXIT_FAILURE : EXIT_SUCCESS;
}

#include "master/core/relay.h"

#include "master/core/peers.h"
#include "master/core/tasks.h"

enum { MAX_RELAYS_PER_ASKER = 10000 };

struct relay {
    uint64_t serial; /* the number of our request to the agent */
    struct peer *asker;
    uint64_t asker_request;
    struct agent *agent;
    struct link asker_link;
    struct link agent_link;
};

static void destroy(struct master *master, struct relay *relay)
{
    roster_remove(&master->relays, relay->serial);
    list_remove(&relay->asker_link);
    list_remove(&relay->agent_link);
    free(relay);
}

static void answer(struct master *master, struct relay *relay, const Frame *frame)
{
    Frame numbered = *frame;
    numbered.has_request = relay->asker_request != 0;
    numbered.request = relay->asker_request;
    peer_send(master, relay->asker, &numbered);
    destroy(master, relay);
}

static void start(const struct request *request, struct agent *agent, Frame *question)
{
    struct master *master = request->master;
    if (!agent->peer) {
        request_refuse(request, REFUSAL_CODE_UNAVAILABLE, "the agent on %s is not connected",
                       agent->info->hostname);
        return;
    }
    if (request->peer->relays.count >= MAX_RELAYS_PER_ASKER) {
        request_refuse(request, REFUSAL_CODE_LIMIT,
                       "a connection may wait for at most %d answers from agents",
                       MAX_RELAYS_PER_ASKER);
        return;
    }
    struct relay *relay = NEW(struct relay, .asker = request->peer,
                              .asker_request = request->frame->request, .agent = agent);
    relay->serial = roster_add(&master->relays, relay);
    list_append(&request->peer->relays, &relay->asker_link);
    list_append(&agent->relays, &relay->agent_link);
    question->has_request = true;
    question->request = relay->serial;
    peer_send(master, agent->peer, question);
}

void on_read_output(const struct request *request)
{
    const ReadOutput *read = request->frame->read_output;
    const struct task *task = task_find(request, read->name);
    if (!task)
        return;
    struct agent *agent = map_get(&request->master->agents_by_id, task->row.agent_id);
    const char *sandbox = text_or(task_host_run(&task->row), task->row.run_id);
    if (!agent || agent->state == AGENT_UNREACHABLE)
        request_refuse(request, REFUSAL_CODE_NOT_FOUND, "the output is on %s, whose agent is %s",
                       task->row.hostname, agent ? "unreachable" : "gone");
    else
        start(request, agent,
              FRAME(READ_RUN, .read_run = MSG(ReadRun, .run_id = sandbox, .range = read->range)));
}

static void pass_on(const struct request *request, const char *agent_id)
{
    struct agent *agent = map_get(&request->master->agents_by_id, agent_id);
    Frame question = *request->frame;
    if (agent)
        start(request, agent, &question);
    else
        request_refuse(request, REFUSAL_CODE_NOT_FOUND, "there is no agent %.255s", agent_id);
}

void on_read_usage(const struct request *request)
{
    pass_on(request, request->frame->read_usage->agent_id);
}

void on_examine(const struct request *request)
{
    const Examine *examine = request->frame->examine;
    struct error err;
    if (examine->user && check_user_name(examine->user, &err) < 0)
        request_refuse(request, REFUSAL_CODE_INVALID, "%s", err.text);
    else if (examine->user && !peer_may_act_for(request->peer, examine->user))
        request_refuse(request, REFUSAL_CODE_FORBIDDEN,
                       "only an operator may ask about another user");
    else
        pass_on(request, examine->agent_id);
}

void on_relayed_answer(const struct request *request)
{
    const Frame *frame = request->frame;
    struct relay *relay = roster_get(&request->master->relays, frame->request);
    if (!relay || relay->agent != request->peer->agent)
        return;
    /* An agent has no say over whether the asker's connection stays open. */
    if (frame->body_case == FRAME_BODY_REFUSAL)
        answer(request->master, relay,
               FRAME(REFUSAL, .refusal = MSG(Refusal, COPY(code, frame->refusal),
                                             .message = frame->refusal->message)));
    else
        answer(request->master, relay, frame);
}

void relays_fail(struct master *master, struct agent *agent)
{
    AUTO_FREE char *message = xasprintf("the agent on %s is not connected", agent->info->hostname);
    LIST_DRAIN (relay, &agent->relays, struct relay, agent_link)
        answer(master, relay, FRAME(REFUSAL, .refusal = REFUSAL(UNAVAILABLE, message)));
}

void relays_drop_asker(struct master *master, struct peer *peer)
{
    LIST_DRAIN (relay, &peer->relays, struct relay, asker_link)
        destroy(master, relay);
}

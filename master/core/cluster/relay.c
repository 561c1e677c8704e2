#include "master/core/cluster/relay.h"

#include <assert.h>

#include "master/core/base/access.h"
#include "master/core/base/lookups.h"
#include "master/core/base/model.h"
#include "master/core/base/peers.h"

enum {
    MAX_RELAYS_PER_ASKER = 10000,
    /* This limits what may wait for one peer. Data beyond it is asked for or sent again. With one
     * more answer on top, it is still less than what makes the transport stop listening to that
     * peer. */
    MAX_DATA_BACKLOG = 448 * KIB,
    READER_PAUSE_MS = MINUTE_MS
};

struct relay {
    uint64_t serial; /* the number of our request to the agent */
    struct peer *asker;
    uint64_t asker_request;
    struct agent *agent;
    uint64_t task; /* the serial of the task whose output is asked for, or 0 */
    uint64_t stdout_offset;
    uint64_t stderr_offset;
    struct link asker_link;
    struct link agent_link;
};

static void destroy(struct master *master, struct relay *relay)
{
    ordered_set_remove(&master->relays, relay->serial);
    list_remove(&relay->asker_link);
    list_remove(&relay->agent_link);
    free(relay);
}

static void answer(struct master *master, struct relay *relay, const Frame *frame)
{
    Frame numbered = *frame;
    numbered.has_request = relay->asker_request != 0;
    numbered.request = relay->asker_request;
    peer_send_now(master, relay->asker, &numbered);
    destroy(master, relay);
}

/* Returns NULL if it has refused the request. */
static struct relay *start(const struct request *request, struct agent *agent, Frame *to_agent)
{
    struct master *master = request->master;
    if (!agent->peer) {
        request_refuse(request, REFUSAL_CODE_UNAVAILABLE, "the agent on %s is not connected",
                       agent->info->hostname);
        return NULL;
    }
    if (request->peer->relays.count >= MAX_RELAYS_PER_ASKER) {
        request_refuse(request, REFUSAL_CODE_LIMIT,
                       "a connection may wait for at most %d answers from agents",
                       MAX_RELAYS_PER_ASKER);
        return NULL;
    }
    struct relay *relay = NEW(struct relay, .asker = request->peer,
                              .asker_request = request->frame->request, .agent = agent);
    relay->serial = ordered_set_add(&master->relays, relay);
    list_append(&request->peer->relays, &relay->asker_link);
    list_append(&agent->relays, &relay->agent_link);
    to_agent->has_request = true;
    to_agent->request = relay->serial;
    peer_send(master, agent->peer, to_agent);
    return relay;
}

bool relays_task_is_being_read(const struct master *master, const struct task *task)
{
    return task->readers.count || task->read_until_ms > master->timers.now_ms;
}

static void ask_for_output(const struct request *request, struct task *task, struct agent *agent)
{
    const ReadOutput *read = request->frame->read_output;
    Input input = read->input ? *read->input : *MSG(Input);
    input.data.len = MIN(input.data.len, (size_t)MAX_INPUT_PIECE);
    input.is_last = input.is_last && input.data.len == read->input->data.len;
    ReadRun *to_agent =
        MSG(ReadRun, .run_id = text_or(task_hosting_run_id(&task->row), task->row.run_id),
            .range = read->range, .input = read->input ? &input : NULL);
    struct relay *relay = start(request, agent, FRAME(READ_RUN, .read_run = to_agent));
    if (!relay || read->input)
        return;
    relay->task = task->serial;
    relay->stdout_offset = read->range->stdout_offset;
    relay->stderr_offset = read->range->stderr_offset;
    list_append(&task->readers, &request->peer->reader_link);
    task->read_until_ms = request->master->timers.now_ms + READER_PAUSE_MS;
}

void on_read_output(const struct request *request)
{
    const ReadOutput *read = request->frame->read_output;
    struct task *task = task_find_or_refuse(request, read->name);
    if (!task)
        return;
    struct agent *agent = map_get(&request->master->agents_by_id, task->row.agent_id);
    const struct framework *asker = request->peer->framework;
    bool is_attached = asker && asker->attachment && text_equal(asker->id, task->row.framework_id);
    if ((read->input || read->range->consume) && !is_attached)
        request_refuse(request, REFUSAL_CODE_FORBIDDEN,
                       "only the scheduler that is attached to the task '%s' may consume its "
                       "output or send it input",
                       task->row.task_id);
    else if (!agent || agent->state == AGENT_UNREACHABLE)
        request_refuse(request, REFUSAL_CODE_NOT_FOUND, "the output is on %s, whose agent is %s",
                       task->row.hostname, agent ? "unreachable" : "gone");
    else if (read->input && peer_backlog(request->master, agent->peer) > MAX_DATA_BACKLOG)
        request_refuse(request, REFUSAL_CODE_LIMIT, "the connection to the agent on %s is busy",
                       task->row.hostname);
    else
        ask_for_output(request, task, agent);
}

static void pass_on(const struct request *request, const char *agent_id)
{
    struct agent *agent = map_get(&request->master->agents_by_id, agent_id);
    Frame to_agent = *request->frame;
    if (agent)
        start(request, agent, &to_agent);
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

/* Data for a reader that is behind is dropped here, and the reader asks for it again. That bounds
 * what it costs, however many tasks it waits for. */
static void pass_output(struct master *master, struct relay *relay, const Frame *frame)
{
    const Output *output = frame->output;
    bool has_data = output->stdout_data.len || output->stderr_data.len;
    if (has_data && peer_backlog(master, relay->asker) > MAX_DATA_BACKLOG) {
        answer(
            master, relay,
            FRAME(OUTPUT, .output = MSG(Output, .stdout_offset = relay->stdout_offset,
                                        .stderr_offset = relay->stderr_offset, SET(more, true))));
        return;
    }
    struct task *task = ordered_set_get(&master->tasks, relay->task);
    if (task && output->ended && !output->more) {
        task->read_until_ms = 0;
        if (relay->asker->reader_link.list == &task->readers)
            list_remove(&relay->asker->reader_link);
    }
    answer(master, relay, frame);
}

void on_relayed_answer(const struct request *request)
{
    const Frame *frame = request->frame;
    struct relay *relay = ordered_set_get(&request->master->relays, frame->request);
    if (!relay || relay->agent != request->peer->agent)
        return;
    /* An agent has no say over whether the asker's connection stays open. */
    if (frame->body_case == FRAME_BODY_REFUSAL)
        answer(request->master, relay,
               FRAME(REFUSAL, .refusal = MSG(Refusal, COPY(code, frame->refusal),
                                             .message = frame->refusal->message)));
    else if (frame->body_case == FRAME_BODY_OUTPUT)
        pass_output(request->master, relay, frame);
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
    list_remove(&peer->reader_link);
}

void relays_forget_task(struct task *task)
{
    LIST_DRAIN (peer, &task->readers, struct peer, reader_link)
        list_remove(&peer->reader_link);
}

void relays_destroy(struct master *master)
{
    assert(!master->relays.count);
    ordered_set_free(&master->relays);
}

/* The core's inputs from the master: the start and end of a connection, and each frame. node.h
 * declares them. */
#include <inttypes.h>

#include "agent/core/executors.h"
#include "agent/core/node.h"
#include "agent/core/records.h"
#include "agent/core/registration.h"
#include "agent/core/runs.h"
#include "agent/core/statuses.h"

int node_connected(struct node *node, const char *ip, uint64_t epoch, struct error *err)
{
    if (epoch && epoch < node->epoch)
        return error_set(err, "it leads in the epoch %" PRIu64 ", and another has led in %" PRIu64,
                         epoch, node->epoch);
    if (epoch > node->epoch)
        records_store_epoch(node, epoch);
    registration_send(node, ip);
    return 0;
}

void node_disconnected(struct node *node)
{
    registration_lose_connection(node);
}

static void on_launch(struct node *node, const RunLaunch *launch)
{
    struct error err;
    /* The run id becomes a file name. */
    if (check_id("run id", launch->run_id, &err) < 0 || !launch->framework->info->id) {
        log_error("launch ignored reason=its run id or framework id is malformed");
        return;
    }
    if (map_get(&node->runs_by_id, launch->run_id) || node->phase > NODE_DRAINING)
        return;
    RunLaunch alone = *launch;
    alone.new_executor = NULL;
    alone.n_rest_of_group = 0;
    if (launch->new_executor)
        on_launch(node, launch->new_executor);
    run_launch(node, &alone);
    if (node->phase == NODE_DRAINING)
        run_kill(node, map_get(&node->runs_by_id, launch->run_id), SHUTDOWN_CAUSE, -1);
    for (size_t i = 0; i < launch->n_rest_of_group; i++)
        on_launch(node, launch->rest_of_group[i]);
}

static void on_kill(struct node *node, const RunKill *kill)
{
    struct run *run = map_get(&node->runs_by_id, kill->run_id);
    int64_t grace_ms = kill->has_grace_ms ? (int64_t)MIN(kill->grace_ms, (uint64_t)INT64_MAX) : -1;
    if (run && kill->has_reason)
        run_kill_for(node, run, kill->reason, kill->cause, grace_ms);
    else if (run)
        run_kill(node, run, kill->cause, grace_ms);
}

static void on_ack(struct node *node, const RunAck *ack)
{
    struct run *run = map_get(&node->runs_by_id, ack->run_id);
    records_store_stamp(node, MAX(node->stamp, ack->stamp));
    if (run)
        statuses_acknowledge(node, run, ack->sequence);
}

void node_receive(struct node *node, const Frame *frame, struct instant now)
{
    timers_advance(&node->timers, now);
    if (frame->body_case == FRAME_BODY_PING)
        node->io.send(node->io.context, FRAME(PONG, .pong = MSG(Empty)));
    else if (frame->body_case == FRAME_BODY_REGISTERED)
        registration_take_answer(node, frame->registered);
    else if (frame->body_case == FRAME_BODY_LAUNCH)
        on_launch(node, frame->launch);
    else if (frame->body_case == FRAME_BODY_KILL_RUN)
        on_kill(node, frame->kill_run);
    else if (frame->body_case == FRAME_BODY_RUN_MESSAGE)
        executor_pass_on_message(node, frame->run_message);
    else if (frame->body_case == FRAME_BODY_ACK)
        on_ack(node, frame->ack);
    else if (frame->body_case == FRAME_BODY_DONE && node->phase == NODE_LEAVING)
        registration_finish_leaving(node);
    else if (frame->body_case == FRAME_BODY_DISMISSAL)
        registration_take_dismissal(node, frame->dismissal);
    else if (frame->body_case == FRAME_BODY_NOTICE)
        log_warn("notice from the master message=%s", frame->notice->message);
    else if (frame->body_case == FRAME_BODY_REFUSAL && node->phase == NODE_WORKING)
        log_warn("the master refused a frame reason=%s", frame->refusal->message);
}

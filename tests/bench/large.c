/* One master with as many agents as its descriptors allow: at rest, at work, and after kill -9. */
#include <stdio.h>

#include "common/base/text.h"
#include "tests/bench/benchmarks.h"
#include "tests/bench/handshakes.h"
#include "tests/bench/measure.h"

enum { AGENTS = 15000, SLOTS = 10, IDLE_S = 30 /* two rounds of pings */ };

struct inspector {
    struct client client;
    double answered_at;
    uint64_t running;
    uint64_t ended;
};

static void ask_for_status(struct client *client)
{
    client_send(client, FRAME(READ_STATUS, SET(request, 1), .read_status = MSG(ReadStatus)));
}

static void take_status(struct client *client, const Frame *frame)
{
    struct inspector *inspector = CONTAINER_OF(client, struct inspector, client);
    inspector->answered_at = seconds_now();
    inspector->running = inspector->ended = 0;
    for (size_t i = 0; i < frame->status->n_tasks; i++) {
        const ClusterStatusCount *tasks = frame->status->tasks[i];
        if (text_equal(tasks->state, "TASK_RUNNING"))
            inspector->running += tasks->count;
        else
            inspector->ended += tasks->count;
    }
}

static void note_down(struct client *client UNUSED)
{
}

static void require_all_tasks(const struct inspector *inspector)
{
    if (inspector->running != (uint64_t)AGENTS * SLOTS || inspector->ended)
        die("the master has %zu running tasks, and %zu others", (size_t)inspector->running,
            (size_t)inspector->ended);
}

static bool is_back(struct emulator *emulator, struct inspector *inspector)
{
    if (!inspector->client.stream)
        client_dial(&inspector->client);
    emulator_redial(emulator);
    return inspector->answered_at > 0 && emulator->registered == AGENTS && emulator->is_subscribed;
}

static void report_restart(struct emulator *emulator, double floor)
{
    static const struct client_handlers handlers = { .on_up = ask_for_status,
                                                     .on_frame = take_status,
                                                     .on_down = note_down };
    struct inspector inspector = { 0 };
    client_init(&inspector.client, &emulator->harness, IDENTITY_OPERATOR, "bench", &handlers);
    emulator->reconnects = true;
    double since = seconds_now();
    harness_restart(&emulator->harness);
    HARNESS_AWAIT(&emulator->harness, is_back(emulator, &inspector));
    double taken = seconds_now() - since;
    require_all_tasks(&inspector);
    printf("kill -9, to full state   %7.2f s\n", inspector.answered_at - since);
    printf("to all agents back       %7.2f s, %.2f times their bare handshakes' %.2f s\n", taken,
           taken / floor, floor);
    inspector.answered_at = 0;
    ask_for_status(&inspector.client);
    HARNESS_AWAIT(&emulator->harness, inspector.answered_at > 0);
    require_all_tasks(&inspector);
    client_free(&inspector.client);
}

void bench_large(const char *directory)
{
    struct emulator emulator;
    emulator_start(&emulator, directory, AGENTS, SLOTS, (const char *[]){ NULL });
    printf("%d emulated agents over TLS, and %d running tasks\n", AGENTS, AGENTS * SLOTS);
    double floor = measure_bare_handshakes(&emulator);
    emulator_fill(&emulator);
    emulator_report_offers(&emulator, "freed to offered");
    double cpu = measure_cpu_seconds(emulator.harness.master);
    double since = seconds_now();
    HARNESS_AWAIT(&emulator.harness, seconds_now() - since > IDLE_S);
    printf("the idle master          %7.1f %% of a core, and %.0f MiB resident\n",
           100 * (measure_cpu_seconds(emulator.harness.master) - cpu) / IDLE_S,
           measure_resident_mib(emulator.harness.master));
    report_restart(&emulator, floor);
    emulator_stop(&emulator);
}

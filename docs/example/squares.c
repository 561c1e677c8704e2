/* A whole framework: it runs five commands on the cluster and reports how each ended.
 *
 *     cc -o squares squares.c $(pkg-config --cflags --libs mezzo)
 */
#include <mezzo.h>
#include <stdio.h>

enum { TASKS = 5 };

struct progress {
    int launched;
    int ended;
};

static void use_offer(struct mezzo *mezzo, const Mesos__V1__Offer *offer, struct progress *progress)
{
    char id[32];
    char command[64];
    snprintf(id, sizeof(id), "square-%d", progress->launched);
    snprintf(command, sizeof(command), "exit $((%d * %d))", progress->launched, progress->launched);
    if (progress->launched < TASKS &&
        mezzo_launch_command(mezzo, offer, id, command, "cpus:0.5;mem:32") == 0)
        progress->launched++;
    else
        mezzo_decline(mezzo, offer, 5);
}

static void on_event(struct mezzo *mezzo, const Mesos__V1__Scheduler__Event *event, void *context)
{
    struct progress *progress = context;
    for (size_t i = 0; event->offers && i < event->offers->n_offers; i++)
        use_offer(mezzo, event->offers->offers[i], progress);

    if (event->update && mezzo_is_terminal(event->update->status->state)) {
        printf("%s: %d\n", event->update->status->task_id->value, mezzo_exit_status(mezzo));
        if (++progress->ended == TASKS)
            mezzo_stop(mezzo, MEZZO_TEARDOWN);
    }
}

int main(void)
{
    struct progress progress = { 0 };
    Mesos__V1__FrameworkInfo info = MESOS__V1__FRAMEWORK_INFO__INIT;
    info.name = "squares";
    info.user = ""; /* whoever runs it */

    struct mezzo *mezzo = mezzo_create(&info, on_event, &progress);
    int failed = !mezzo || mezzo_run(mezzo) < 0;
    if (failed)
        fprintf(stderr, "squares: %s\n", mezzo_error());
    mezzo_destroy(mezzo);
    return failed;
}

/* waiting_framework COMMAND: launches COMMAND, waits for it through any outage, and exits with its
 * status. It is compiled against the header of every release, so it uses only what the first had.
 */
#include <mezzo.h>
#include <stdio.h>
#include <stdlib.h>

struct framework {
    const char *command;
    int launched;
    int status;
};

static void on_event(struct mezzo *mezzo, const Mesos__V1__Scheduler__Event *event, void *context)
{
    struct framework *framework = context;
    for (size_t i = 0; event->offers && i < event->offers->n_offers; i++) {
        const Mesos__V1__Offer *offer = event->offers->offers[i];
        if (!framework->launched && mezzo_launch_command(mezzo, offer, "waited-for",
                                                         framework->command, "cpus:1;mem:32") == 0)
            framework->launched = 1;
        else
            mezzo_decline(mezzo, offer, 3600);
    }
    if (event->update && mezzo_is_terminal(event->update->status->state)) {
        framework->status = mezzo_exit_status(mezzo);
        mezzo_stop(mezzo, MEZZO_TEARDOWN);
    }
}

int main(int argc, char **argv)
{
    if (argc != 2)
        return EXIT_FAILURE;
    struct framework framework = { .command = argv[1], .status = EXIT_FAILURE };
    Mesos__V1__FrameworkInfo info = MESOS__V1__FRAMEWORK_INFO__INIT;
    info.name = "waiting";
    info.user = "";
    struct mezzo *mezzo = mezzo_create(&info, on_event, &framework);
    if (!mezzo || mezzo_run(mezzo) < 0)
        fprintf(stderr, "waiting_framework: %s\n", mezzo_error());
    mezzo_destroy(mezzo);
    return framework.status;
}

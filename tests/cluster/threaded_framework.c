/* threaded_framework COMMAND exit|failover: launches COMMAND from a thread of its own. Once the
 * task runs, it either calls exit() or stops for a successor. */
#include <mezzo.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct framework {
    struct mezzo *mezzo;
    const Mesos__V1__Offer *offer;
    const char *command;
    int exits;
};

static void *launch(void *argument)
{
    const struct framework *framework = argument;
    Mesos__V1__Scheduler__Call untyped = MESOS__V1__SCHEDULER__CALL__INIT;
    if (mezzo_call(framework->mezzo, &untyped) < 0)
        puts(mezzo_error());
    mezzo_suppress(framework->mezzo);
    mezzo_launch_command(framework->mezzo, framework->offer, "threaded", framework->command,
                         "cpus:1;ports:2");
    return NULL;
}

static void on_event(struct mezzo *mezzo, const Mesos__V1__Scheduler__Event *event, void *context)
{
    struct framework *framework = context;
    pthread_t thread;
    if (event->offers) {
        framework->offer = event->offers->offers[0];
        if (pthread_create(&thread, NULL, launch, framework) == 0)
            pthread_join(thread, NULL);
    }
    if (!event->update)
        return;
    /* RUNNING comes only if this gets through. */
    mezzo_acknowledge(mezzo, event->update->status);
    if (event->update->status->state == MESOS__V1__TASK_STATE__TASK_RUNNING && framework->exits)
        exit(EXIT_SUCCESS);
    if (event->update->status->state == MESOS__V1__TASK_STATE__TASK_RUNNING)
        mezzo_stop(mezzo, MEZZO_FAILOVER);
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return EXIT_FAILURE;
    struct framework framework = { .command = argv[1], .exits = strcmp(argv[2], "exit") == 0 };
    Mesos__V1__FrameworkInfo info = MESOS__V1__FRAMEWORK_INFO__INIT;
    info.name = "threaded";
    info.user = "";
    info.has_failover_timeout = !framework.exits;
    info.failover_timeout = 3600;
    framework.mezzo = mezzo_create(&info, on_event, &framework);
    mezzo_set_explicit_acknowledgements(framework.mezzo);
    int result = mezzo_run(framework.mezzo);
    mezzo_destroy(framework.mezzo);
    return result == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}

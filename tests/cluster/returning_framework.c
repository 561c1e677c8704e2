/* Subscribes, with the id in its argument if it has one, prints its id, and leaves the framework
 * for a successor. */
#include <mezzo.h>
#include <stdio.h>
#include <stdlib.h>

enum { FAILOVER_SECONDS = 3600 };

static void on_event(struct mezzo *mezzo, const Mesos__V1__Scheduler__Event *event, void *context)
{
    (void)context;
    if (!event->subscribed)
        return;
    puts(event->subscribed->framework_id->value);
    mezzo_stop(mezzo, MEZZO_FAILOVER);
}

int main(int argc, char **argv)
{
    Mesos__V1__FrameworkID id = MESOS__V1__FRAMEWORK_ID__INIT;
    Mesos__V1__FrameworkInfo info = MESOS__V1__FRAMEWORK_INFO__INIT;
    info.name = "returning";
    info.user = "";
    info.has_failover_timeout = 1;
    info.failover_timeout = FAILOVER_SECONDS;
    if (argc > 1) {
        id.value = argv[1];
        info.id = &id;
    }
    struct mezzo *mezzo = mezzo_create(&info, on_event, NULL);
    int result = mezzo_run(mezzo);
    if (result < 0)
        puts(mezzo_error());
    mezzo_destroy(mezzo);
    return result == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}

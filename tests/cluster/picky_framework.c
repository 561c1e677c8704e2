/* Blacklists the first host that it is offered, lifts that when the offer is rescinded, and stops
 * at the next offer. */
#include <math.h>
#include <mezzo.h>
#include <stdio.h>
#include <stdlib.h>

enum { HOSTNAME_SIZE = 256 };

static void on_event(struct mezzo *mezzo, const Mesos__V1__Scheduler__Event *event, void *context)
{
    char *hostname = context;
    if (event->offers && *hostname) {
        mezzo_stop(mezzo, MEZZO_TEARDOWN);
    } else if (event->offers) {
        snprintf(hostname, HOSTNAME_SIZE, "%s", event->offers->offers[0]->hostname);
        if (mezzo_blacklist(mezzo, hostname, -1, NULL) < 0)
            puts(mezzo_error());
        mezzo_blacklist(mezzo, hostname, INFINITY, "too slow");
    } else if (event->rescind) {
        mezzo_blacklist(mezzo, hostname, 0, NULL);
    }
}

int main(void)
{
    char hostname[HOSTNAME_SIZE] = "";
    Mesos__V1__FrameworkInfo info = MESOS__V1__FRAMEWORK_INFO__INIT;
    info.name = "picky";
    info.user = "";
    struct mezzo *mezzo = mezzo_create(&info, on_event, hostname);
    int result = mezzo_run(mezzo);
    mezzo_destroy(mezzo);
    return result == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}

/* mezzo-keeper: the main process of mezzo-tasks.service. It only waits, so that systemd keeps that
 * unit's cgroup while no task is in it. */
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

/* Before version 250, systemd kills every task when this process ends. So only a SIGTERM from
 * systemd itself ends it. */
int main(void)
{
    sigset_t all;
    siginfo_t received;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    for (;;) {
        if (sigwaitinfo(&all, &received) == SIGTERM && received.si_pid == getppid())
            return EXIT_SUCCESS;
    }
}

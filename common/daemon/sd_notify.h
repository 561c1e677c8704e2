/* Tells systemd of readiness, and feeds its watchdog. Without systemd this only runs the loop. */
#pragma once

struct event_base;

/* Takes systemd's variables out of the environment, so that no child answers in our name. Call it
 * before there are threads. */
void sd_notify_prepare(void);
/* Says that the daemon is ready, runs the loop, and says that it is stopping. The watchdog is fed
 * from the loop, so a loop that hangs gets the daemon restarted. */
void sd_notify_run_loop(struct event_base *base);

/* Listening sockets that systemd passes (sd_listen_fds(3)). It keeps them while the daemon is down,
 * so that no other user can take its place. The daemon's own settings say which ones it uses. */
#pragma once

#include <stdint.h>

/* Hides the sockets and their variables from children. Call it before there are threads. */
void socket_activation_prepare(void);
/* Each hands over a non-blocking descriptor, or returns -1 if there is no such socket. */
int socket_activation_take_tcp(uint16_t port); /* one that listens on every address */
int socket_activation_take_unix(const char *path);
/* Closes those that were not taken, and logs how to bring the unit up to date. */
void socket_activation_finish(void);

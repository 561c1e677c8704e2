/* The floor under a mass reconnection: mutual TLS handshakes with a server that does nothing else.
 */
#pragma once

#include "tests/bench/emulator.h"

/* With the certificates of the swarm's agents, which are not connected. Returns the seconds. */
double measure_bare_handshakes(struct swarm *swarm);

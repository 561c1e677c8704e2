/* The lower bound on a mass reconnection: mutual TLS handshakes with a server that does nothing
 * else. */
#pragma once

#include "tests/bench/emulator.h"

/* Makes one handshake with the certificate of each emulated agent, none of which may be connected.
 * Returns the seconds that took. */
double measure_bare_handshakes(struct emulator *emulator);

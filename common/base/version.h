/* The version of this software, and the versions of the native protocol that it speaks. */
#pragma once

#define MEZZO_VERSION "0.1.0"
#define MEZZO_SOFTWARE "mezzo " MEZZO_VERSION

/* Mesos frameworks are told this version, because they choose features by it. */
#define MESOS_API_VERSION "1.11.0"

enum { PROTOCOL_MIN = 1, PROTOCOL_MAX = 1 };

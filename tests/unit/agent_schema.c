/* The real schema, for db.c. Nothing else of the agent's store is linked into the tests. */
#include "agent/store/schema.c" /* NOLINT(bugprone-suspicious-include) */

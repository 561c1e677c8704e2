/* The real schema, for db.c. Nothing else of the master's store is linked into the tests. */
#include "master/store/schema.c" /* NOLINT(bugprone-suspicious-include) */

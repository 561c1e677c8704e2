/* One user's cache of fetched files, shared by all of that user's fetchers on this agent. An entry
 * is named by the agent's generation and the URI's digest. Those used longest ago make room. */
#pragma once

#include "common/base/error.h"

struct cache {
    int directory;
    int64_t size;
    const char *generation;
};

/* Returns whether `directory` is this user's alone. */
bool cache_is_usable(const struct cache *cache);

/* One use of the cache. Of several fetchers that want the same URI, one fetches and the rest wait.
 */
struct cache_lookup {
    const struct cache *cache;
    char *name;
    int lock;
    int found; /* the cached file; or -1, and then the caller fetches it and calls cache_store */
};

struct cache_lookup cache_begin(const struct cache *cache, const char *uri);
/* Keeps a copy of the file if it fits. */
int cache_store(const struct cache_lookup *lookup, int fd, struct error *err);
void cache_end(struct cache_lookup *lookup); /* accepts a zeroed struct */

void cache_forget(const struct cache *cache, const char *uri);

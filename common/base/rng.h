/* Pseudo-random numbers, ids and hashes that follow from a seed, so that a core can be replayed.
 * Never use them for secrets. */
#pragma once

#include "common/base/alloc.h"

struct rng {
    uint64_t state;
};

enum { UUID_SIZE = 16, UUID_TEXT_SIZE = 37 };

uint64_t rng_next(struct rng *rng);
uint64_t rng_below(struct rng *rng, uint64_t bound);
/* These make a version 4 UUID. */
void rng_uuid(struct rng *rng, uint8_t uuid[UUID_SIZE]);
void rng_uuid_text(struct rng *rng, char text[UUID_TEXT_SIZE]);

/* The results are stored, so they must stay the same in every version. */
uint64_t hash_bytes(const void *data, size_t length, uint64_t seed);
uint64_t hash_text(const char *text, uint64_t seed);

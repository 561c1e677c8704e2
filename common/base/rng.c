#include "common/base/rng.h"

#include <endian.h>

#include "common/base/text.h"

/* This is the finaliser of SplitMix64. */
static uint64_t mix(uint64_t x)
{
    x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9ULL;
    x = (x ^ (x >> 27)) * 0x94d049bb133111ebULL;
    return x ^ (x >> 31);
}

uint64_t rng_next(struct rng *rng)
{
    rng->state += 0x9e3779b97f4a7c15ULL;
    return mix(rng->state);
}

uint64_t rng_below(struct rng *rng, uint64_t bound)
{
    return bound ? rng_next(rng) % bound : 0;
}

void rng_uuid(struct rng *rng, uint8_t uuid[UUID_SIZE])
{
    for (size_t at = 0; at < UUID_SIZE; at += sizeof(uint64_t)) {
        uint64_t bits = htole64(rng_next(rng));
        memcpy(uuid + at, &bits, sizeof(bits));
    }
    uuid[6] = (uuid[6] & 0x0f) | 0x40;
    uuid[8] = (uuid[8] & 0x3f) | 0x80;
}

void rng_uuid_text(struct rng *rng, char text[UUID_TEXT_SIZE])
{
    uint8_t uuid[UUID_SIZE];
    rng_uuid(rng, uuid);
    for (size_t i = 0; i < UUID_SIZE; i++) {
        if (i == 4 || i == 6 || i == 8 || i == 10)
            *text++ = '-';
        text_hex(text, &uuid[i], 1);
        text += 2;
    }
}

uint64_t hash_bytes(const void *data, size_t length, uint64_t seed)
{
    uint64_t hash = mix(seed ^ length);
    for (size_t at = 0; at < length; at += sizeof(uint64_t)) {
        uint64_t word = 0;
        memcpy(&word, (const char *)data + at, MIN(sizeof(word), length - at));
        hash = mix(hash ^ le64toh(word));
    }
    return hash;
}

uint64_t hash_text(const char *text, uint64_t seed)
{
    return hash_bytes(text, strlen(text), seed);
}

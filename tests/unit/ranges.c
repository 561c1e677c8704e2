/* Tests ranges against a bitmap of 64 numbers, at both ends of the number line. */
#include "common/resources/ranges.h"
#include "tests/unit/unit.h"

#define AUTO_RANGES AUTO(ranges_free)

static const uint64_t bases[] = { 0, 31000, UINT64_MAX - 63 };

static struct ranges from_bits(uint64_t bits, uint64_t base)
{
    struct range *items = xcalloc(64, sizeof(*items));
    size_t count = 0;
    for (unsigned i = 64; i-- > 0;) {
        if (bits >> i & 1)
            items[count++] = (struct range){ base + i, base + i };
    }
    struct ranges ranges;
    struct error err;
    REQUIRE_OK(ranges_adopt(&ranges, items, count, &err) == 0, err);
    return ranges;
}

static uint64_t to_bits(const struct ranges *ranges, uint64_t base)
{
    uint64_t bits = 0;
    for (size_t i = 0; i < ranges->count; i++) {
        struct range range = ranges->items[i];
        REQUIRE(base <= range.first && range.first <= range.last && range.last - base < 64);
        REQUIRE(!i || range.first - base > ranges->items[i - 1].last - base + 1);
        for (uint64_t at = range.first - base; at <= range.last - base; at++)
            bits |= 1ULL << at;
    }
    return bits;
}

/* Returns a bitmap of any density, from nearly empty to nearly full. */
static uint64_t random_bits(struct rng *rng)
{
    uint64_t bits = rng_next(rng);
    for (uint64_t rounds = rng_below(rng, 7); rounds; rounds--)
        bits &= rng_next(rng);
    return rng_below(rng, 2) ? bits : ~bits;
}

TEST_ROWS(ranges_behave_like_a_bitmap, bases)
{
    struct rng rng = SEEDED;
    uint64_t base = bases[_i];
    for (int step = 0; step < 2000; step++) {
        uint64_t a = random_bits(&rng);
        uint64_t b = random_bits(&rng);
        AUTO_RANGES struct ranges sum = from_bits(a, base);
        AUTO_RANGES struct ranges rest = from_bits(a, base);
        AUTO_RANGES struct ranges other = from_bits(b, base);
        REQUIRE(ranges_size(&sum) == (uint64_t)__builtin_popcountll(a));
        REQUIRE(ranges_contain(&sum, &other) == !(b & ~a));
        ranges_add(&sum, &other);
        REQUIRE(to_bits(&sum, base) == (a | b));
        ranges_subtract(&rest, &other);
        REQUIRE(to_bits(&rest, base) == (a & ~b));

        uint64_t wanted = rng_below(&rng, 70);
        AUTO_RANGES struct ranges lowest = ranges_lowest(&other, wanted);
        uint64_t higher = b;
        for (; wanted; wanted--)
            higher &= higher - 1;
        REQUIRE(to_bits(&lowest, base) == (b ^ higher));
    }
}

TEST(the_size_of_every_number_is_capped)
{
    struct ranges all = { &(struct range){ 0, UINT64_MAX }, 1 };
    REQUIRE(ranges_size(&all) == UINT64_MAX);
}

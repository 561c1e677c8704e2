/* What the unit tests share. Each file is a Check suite, so CK_RUN_SUITE=flags runs flags.c.
 * Each row and each seed runs in a process of its own, and a failure shows its index. */
#pragma once

#include <check.h>

#include "common/base/rng.h"
#include "common/base/text.h"
#include "common/codec/pb.h"

/* Defines a test that runs with `_i` from 0 to count - 1, and registers it. */
#define TEST_TIMES(name, count)                                        \
    static void name(int);                                             \
    __attribute__((constructor)) static void register_##name(void)     \
    {                                                                  \
        static const TTest test = { #name, name, __FILE__, __LINE__ }; \
        unit_register(&test, (int)(count));                            \
    }                                                                  \
    static void name(int _i UNUSED)
#define TEST(name) TEST_TIMES(name, 1)
#define TEST_ROWS(name, rows) TEST_TIMES(name, COUNT_OF(rows))
#define TEST_SEEDS(name) TEST_TIMES(name, 4)
#define SEEDED ((struct rng){ (uint64_t)_i })

/* ck_assert makes a system call even when it holds, which is too slow for a property test. */
#define REQUIRE(condition) ((condition) ? (void)0 : ck_abort_msg("failed: %s", #condition))
#define REQUIRE_OK(condition, err) ((condition) ? (void)0 : ck_abort_msg("%s", (err).text))

/* A string literal that may hold NULs, as a pointer and a length. */
#define BYTES(literal) literal, sizeof(literal) - 1

void unit_register(const TTest *test, int count);

/* Lasts as long as the test. */
extern struct arena scratch;

const char *scratch_path(const char *name);
const char *scratch_file(const char *name, const char *data, size_t length);
const char *repeated(const char *text, size_t times);

/* A table's expectation is the exact result, or "!" and a part of the error. */
const char *failure(const struct error *err);
void expect_outcome(const char *input, const char *got, const char *want);

/* A valid message with awkward values, nested to about `depth`. Declared defaults are spelt out. */
void *random_message(const ProtobufCMessageDescriptor *type, struct rng *rng, int depth);
const char *as_json(const void *message);
bool same_message(const void *a, const void *b);
/* Tables write JSON with ' in place of ", to be readable. */
const char *with_double_quotes(const char *json);
void *from_json(const ProtobufCMessageDescriptor *type, const char *json);

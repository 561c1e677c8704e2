/* The fuzz targets. `make fuzz` gives them to libFuzzer, and the unit tests give them every file
 * in tests/fuzz/inputs/NAME: some to start from, and each one that has found a fault. */
#pragma once

#include "common/base/alloc.h"

struct fuzz_target {
    const char *name;
    void (*run)(const uint8_t *data, size_t size);
};

enum { FUZZ_TARGETS = 7 };
extern const struct fuzz_target fuzz_targets[FUZZ_TARGETS];

void fuzz_core(const uint8_t *data, size_t size);

#define EXPECT(condition, ...) ((condition) ? (void)0 : fuzz_fail(#condition, __VA_ARGS__))
_Noreturn void fuzz_fail(const char *condition, const char *format, ...) PRINTF_LIKE(2, 3);

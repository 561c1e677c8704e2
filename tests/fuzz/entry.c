/* What libFuzzer calls. MEZZO_FUZZ_TARGET chooses the target. */
#include "common/base/log.h"
#include "common/base/text.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct fuzz_target *target;
    for (size_t i = 0; !target && i < FUZZ_TARGETS; i++) {
        if (text_equal(fuzz_targets[i].name, text_or(getenv("MEZZO_FUZZ_TARGET"), "")))
            target = &fuzz_targets[i];
    }
    EXPECT(target, "set MEZZO_FUZZ_TARGET to a name in tests/fuzz/inputs");
    log_set_level(LOG_LEVEL_NONE);
    target->run(data, size);
    return 0;
}

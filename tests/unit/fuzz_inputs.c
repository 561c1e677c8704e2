/* Gives each fuzz target the inputs that are kept for it in tests/fuzz/inputs. */
#include <glob.h>
#include <stdio.h>

#include "tests/fuzz/fuzz.h"
#include "tests/unit/unit.h"

TEST_ROWS(every_kept_input_passes, fuzz_targets)
{
    static uint8_t data[64 << 10];
    const char *pattern = arena_printf(&scratch, "tests/fuzz/inputs/%s/*", fuzz_targets[_i].name);
    glob_t files;
    ck_assert_msg(glob(pattern, 0, NULL, &files) == 0, "nothing matches %s from here", pattern);
    for (size_t i = 0; i < files.gl_pathc; i++) {
        FILE *file = fopen(files.gl_pathv[i], "re");
        REQUIRE(file);
        fuzz_targets[_i].run(data, fread(data, 1, sizeof(data), file));
        fclose(file);
    }
    globfree(&files);
}

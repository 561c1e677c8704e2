#include <ftw.h>
#include <stdio.h>
#include <unistd.h>

#include "common/base/log.h"
#include "tests/unit/unit.h"

enum { TIMEOUT_SECONDS = 60 };

struct arena scratch;
static SRunner *runner;
static const char *directory;

void unit_register(const TTest *test, int count)
{
    static const char *file;
    static TCase *tests;
    if (!runner)
        runner = srunner_create(NULL);
    if (!tests || !text_equal(file, test->file)) {
        file = test->file;
        const char *base = basename(file);
        const char *name = arena_printf(&scratch, "%.*s", (int)strcspn(base, "."), base);
        Suite *suite = suite_create(name);
        tests = tcase_create(name);
        tcase_set_timeout(tests, TIMEOUT_SECONDS);
        suite_add_tcase(suite, tests);
        srunner_add_suite(runner, suite);
    }
    tcase_add_loop_test(tests, test, 0, count);
}

const char *scratch_path(const char *name)
{
    return arena_printf(&scratch, "%s/%d-%s", directory, getpid(), name);
}

const char *scratch_file(const char *name, const char *data, size_t length)
{
    const char *path = scratch_path(name);
    FILE *file = fopen(path, "we");
    REQUIRE(file && fwrite(data, 1, length, file) == length && fclose(file) == 0);
    return path;
}

const char *repeated(const char *text, size_t times)
{
    AUTO_BUF struct buf out = { 0 };
    while (times--)
        buf_puts(&out, text);
    return arena_strdup(&scratch, buf_text(&out));
}

const char *failure(const struct error *err)
{
    return arena_printf(&scratch, "!%s", err->text);
}

void expect_outcome(const char *input, const char *got, const char *want)
{
    bool met = *want == '!' ? *got == '!' && strstr(got, want + 1) : text_equal(got, want);
    ck_assert_msg(met, "<%.300s> gave <%.600s>, not <%.600s>", input, got, want);
}

static int remove_entry(const char *path, const struct stat *status UNUSED, int type UNUSED,
                        struct FTW *position UNUSED)
{
    return remove(path);
}

int main(void)
{
    char *pattern =
        arena_printf(&scratch, "%s/mezzo-unit-XXXXXX", text_or(getenv("TMPDIR"), "/tmp"));
    directory = mkdtemp(pattern);
    if (!directory) {
        perror(pattern);
        return EXIT_FAILURE;
    }
    log_set_level(LOG_LEVEL_NONE);
    srunner_run_all(runner, CK_ENV);
    bool passed = srunner_ntests_run(runner) > 0 && srunner_ntests_failed(runner) == 0;
    srunner_free(runner);
    nftw(directory, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}

/* Tests text, errors and text files. */
#include <errno.h>

#include "common/base/file.h"
#include "tests/unit/unit.h"

static const struct {
    const char *name, *text;
    size_t length;
    bool valid;
    const char *escaped;
} texts[] = {
    { "one to four bytes", BYTES("aé€😀"), true, "aé€😀" },
    { "the last character", BYTES("\xf4\x8f\xbf\xbf"), true, "\xf4\x8f\xbf\xbf" },
    { "line ends", BYTES("a\r\n"), true, "a\\x0d\\n" },
    { "a terminal command", BYTES("\x1b[2J\x7f"), true, "\\x1b[2J\\x7f" },
    { "an 8-bit control", BYTES("\xc2\x9b"), true, "\\u009b" },
    { "a line separator", BYTES("\xe2\x80\xa8"), true, "\\u2028" },
    { "a NUL", BYTES("a\0z"), false, "a\\x00z" },
    { "Latin-1", BYTES("caf\xe9"), false, "caf\\xe9" },
    { "cut short", BYTES("\xe2\x82"), false, "\\xe2\\x82" },
    { "overlong in two", BYTES("\xc0\xaf"), false, "\\xc0\\xaf" },
    { "overlong in three", BYTES("\xe0\x80\xaf"), false, "\\xe0\\x80\\xaf" },
    { "a surrogate", BYTES("\xed\xa0\x80"), false, "\\xed\\xa0\\x80" },
    { "beyond Unicode", BYTES("\xf4\x90\x80\x80"), false, "\\xf4\\x90\\x80\\x80" },
};

TEST_ROWS(text_is_validated_escaped_and_repaired, texts)
{
    ck_assert_msg(text_is_valid(texts[_i].text, texts[_i].length) == texts[_i].valid, "%s",
                  texts[_i].name);
    AUTO_BUF struct buf out = { 0 };
    text_escape(&out, texts[_i].text, texts[_i].length);
    ck_assert_str_eq(buf_text(&out), texts[_i].escaped);
    char *copy = arena_strdup(&scratch, texts[_i].text);
    text_repair(copy);
    REQUIRE(text_is_valid(copy, strlen(copy)));
    REQUIRE(!texts[_i].valid || text_equal(copy, texts[_i].text));
}

static const struct {
    const char *text;
    size_t limit;
    const char *want;
} shortenings[] = {
    { "abcdef", 6, "abcdef" }, { "abcdefg", 6, "abc..." }, { "a€€€", 6, "a..." },
    { "😀😀", 6, "..." },        { "abcdef", 2, ".." },      { "abc", SIZE_MAX, "abc" },
};

TEST_ROWS(shortening_keeps_characters_whole, shortenings)
{
    AUTO_FREE char *got = text_shorten(shortenings[_i].text, shortenings[_i].limit);
    ck_assert_str_eq(got, shortenings[_i].want);
}

#define PASTED "\u00a0"

static const struct {
    enum text_clean_scope scope;
    const char *text, *want;
} cleanings[] = {
    { CLEAN_EVERYWHERE, PASTED "a \"" PASTED "\"", "  a \"  \"" },
    { CLEAN_EVERYWHERE, "\u00e0\xa0\xc2", "\u00e0\xa0\xc2" },
    { CLEAN_OUTSIDE_QUOTES, PASTED "\"\\\"" PASTED "\"" PASTED, "  \"\\\"" PASTED "\"  " },
    { CLEAN_OUTSIDE_QUOTES, "\"\\\\\"" PASTED, "\"\\\\\"  " },
    { CLEAN_OUTSIDE_QUOTES, "\"" PASTED "\\", "\"" PASTED "\\" },
    { CLEAN_AT_ENDS, PASTED "\na" PASTED "b " PASTED "\n", "  \na" PASTED "b   \n" },
    { CLEAN_AT_ENDS, PASTED " " PASTED, "     " },
    { CLEAN_AT_ENDS, "", "" },
};

TEST_ROWS(cleaning_changes_only_spaces_that_mean_nothing, cleanings)
{
    char *text = arena_strdup(&scratch, cleanings[_i].text);
    ck_assert_str_eq(text_clean(text, cleanings[_i].scope), cleanings[_i].want);
}

TEST(an_error_reads_from_purpose_to_cause)
{
    struct error err;
    REQUIRE(error_sys(&err, EACCES, "open %s", "memory.max") == -1);
    REQUIRE(error_wrap(&err, "launch task %s", "web.3") == -1);
    ck_assert_str_eq(err.text, "launch task web.3: open memory.max: Permission denied");
    ck_assert_int_eq(err.sys, EACCES);
    error_set(&err, "was <%.6s> \xff", err.text);
    ck_assert_str_eq(err.text, "was <launch> ?");
    ck_assert_int_eq(err.sys, 0);
}

TEST(the_line_of_an_error_survives_wrapping_and_is_never_read_from_its_text)
{
    struct error err;
    error_set(&err, "line 7: wrong");
    error_in_file(&err, "f");
    ck_assert_str_eq(err.text, "f: line 7: wrong");

    error_set(&err, "wrong");
    error_at_line(&err, 12);
    error_wrap(&err, "--flag");
    ck_assert_str_eq(err.text, "--flag: line 12: wrong");
    error_in_file(&err, "f");
    ck_assert_str_eq(err.text, "f:12: --flag: wrong");
    REQUIRE(error_take_line(&err) == 0);

    error_at_line(&err, 3);
    for (int i = 0; i < 3; i++)
        error_wrap(&err, "%s", repeated("x", 600));
    REQUIRE(error_take_line(&err) == 3 && strlen(err.text) == sizeof(err.text) - 1);
}

TEST_TIMES(an_error_cut_within_a_character_stays_valid, 4)
{
    const char *text =
        arena_printf(&scratch, "%s%s", repeated("x", (size_t)_i), repeated("😀", 999));
    struct error err;
    error_set(&err, "%s", text);
    REQUIRE(text_is_valid(err.text, strlen(err.text)));
    error_wrap(&err, "%s", text);
    REQUIRE(text_is_valid(err.text, strlen(err.text)));
    error_sys(&err, ENOENT, "%s", text);
    REQUIRE(text_is_valid(err.text, strlen(err.text)) && strstr(err.text, "No such file"));
}

static const struct {
    const char *name, *data;
    size_t length;
    const char *want;
} files[] = {
    { "empty", BYTES(""), "" },
    { "only a byte-order mark", BYTES("\xef\xbb\xbf"), "" },
    { "a byte-order mark and CRLF", BYTES("\xef\xbb\xbfx\r\ny\r\n"), "x\ny\n" },
    { "CR alone", BYTES("x\ry\r"), "x\ny\n" },
    { "UTF-16LE", BYTES("\xff\xfex\0\xac\x20\r\0\n\0"), "x€\n" },
    { "UTF-16BE with a surrogate pair", BYTES("\xfe\xff\0x\xd8\x3d\xde\x00"), "x😀" },
    { "UTF-16 cut short", BYTES("\xff\xfex\0y"), "!save it as UTF-8" },
    { "UTF-16 without a mark", BYTES("x\0y\0"), "!save it as UTF-8" },
};

TEST_ROWS(a_file_is_read_however_it_was_saved, files)
{
    struct error err;
    AUTO_FREE char *got = file_read_text(scratch_file("f", files[_i].data, files[_i].length), &err);
    expect_outcome(files[_i].name, got ? got : failure(&err), files[_i].want);
}

TEST(a_file_is_replaced_in_directories_that_were_made_for_it)
{
    struct error err;
    const char *path = scratch_path("a/b/file");
    REQUIRE(!file_read_text(path, &err) && err.sys == ENOENT && strstr(err.text, path));
    for (int i = 0; i < 2; i++) {
        REQUIRE_OK(make_directories(scratch_path("a/b/"), 0700, &err) == 0, err);
        REQUIRE_OK(file_replace(path, i ? "new" : "the old", 0600, &err) == 0, err);
    }
    AUTO_FREE char *text = file_read_text(path, &err);
    ck_assert_pstr_eq(text, "new");
    REQUIRE(make_directories(path, 0700, &err) < 0 && err.sys == ENOTDIR);
}

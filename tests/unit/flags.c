/* Tests where flags take their values from, and how mistakes are located. */
#include <inttypes.h>
#include <libgen.h>

#include "common/base/file.h"
#include "common/base/units.h"
#include "common/codec/json_config.h"
#include "common/flags/flags.h"
#include "tests/unit/unit.h"

static struct options {
    const char *name, *work_dir;
    struct flag_list env;
    bool strict, force;
    int64_t port, count, timeout, cache, mem;
} options;

#define AT(member) offsetof(struct options, member)

static const struct flag common_flags[] = {
    { "name", FLAG_TEXT, AT(name), .is_json = true, .has_entries = true },
    { "work_dir", FLAG_PATH, AT(work_dir) },
    { "env", FLAG_LIST, AT(env) },
    { "strict", FLAG_BOOL, AT(strict), "true" },
    { "port", FLAG_PORT, AT(port), "5050" },
    { "count", FLAG_INTEGER, AT(count), .minimum = 1, .alias = "n" },
    { "agent_timeout", FLAG_DURATION, AT(timeout), .minimum = 1000, .alias = "slave_timeout" },
    { "cache", FLAG_SIZE, AT(cache) },
    { "mem", FLAG_MEGABYTES, AT(mem), .minimum = 32 * MIB },
    { 0 },
};
static const struct flag command_flags[] = { { "force", FLAG_BOOL, AT(force) }, { 0 } };
static const struct unsupported_flag unsupported_flags[] = {
    { "quorum registry", "one master", "remove it" },
    { "authenticate", "no secrets", "use keys", PROMISE_BROKEN },
    { 0 },
};

/* `want` is what differs from the defaults. In any column, @ is the path of a file with a secret.
 */
static const struct {
    const char *words, *want, *file, *variables;
} cases[] = {
    { "", "" },
    { "--work_dir=/a --port 1", "work_dir=/a port=1" },
    { "--work-dir /a", "work_dir=/a" },
    { "--name=a=b", "name=a=b" },
    { "--no-strict --force", "strict=no force" },
    { "--no_strict", "strict=no" },
    { "--strict=false", "strict=no" },
    { "-n 3", "count=3" },
    { "-n3", "count=3" },
    { "--agent_timeout=90secs", "timeout=90000" },
    { "--slave_timeout=90s", "timeout=90000" },
    { "--cache=4KB --mem=64", "cache=4096 mem=67108864" },
    { "--env=A=1 --env B=2", "env=A=1 env=B=2" },
    { "--force a - -- --port=1", "force <a> <-> <--port=1>" },
    { "--name=file://@", "name=secret" },
    { "--name=@", "name=secret" },
    { "--work_dir=file:///a", "work_dir=/a" },
    { "--port=1 --help", "help" },
    { "--version", "version" },

    { "--port=1 --port=2", "!--port is given twice" },
    { "--strict --no-strict", "!--strict is given twice" },
    { "--port", "!--port needs a value" },
    { "--name --force", "!--name needs a value" },
    { "--port=65536", "!--port: 65536 is not a port" },
    { "--port=http", "!--port: 'http' is not a whole number" },
    { "--count=99999999999999999999", "!too large" },
    { "--count=0", "!the least is 1" },
    { "--agent_timeout=10ms", "!the least is 1s" },
    { "--mem=16", "!the least is 32M" },
    { "--agent_timeout=90", "!not a duration" },
    { "--cache=4", "!not a size" },
    { "--strict=maybe", "!neither true nor false" },
    { "--no-strict=true", "!takes no value" },
    { "--name=\xff", "!not valid UTF-8" },
    { "--name=file://@.absent", "!.absent: No such file" },
    { "--port=file://@", "!secret:1: --port: 'secret' is not" },
    { "--work_dir={}", "!not its content" },
    { "--wrok_dir=/a", "!did you mean --work_dir?" },
    { "--agent=1s", "!did you mean --agent_timeout?" },
    { "--zookeeper_session", "!--help lists them" },
    { "-port=1", "!two dashes" },
    { "--config=@.absent", "!.absent: No such file" },

    { "--quorum=1 --port=1", "port=1 warning" },
    { "--quorum 1 --registry", "warning warning" },
    { "--quorum=1", "warning", "quorum = 2", "MESOS_QUORUM=3" },
    { "--quorom=1", "!did you mean --quorum?" },
    { "--no-authenticate", "warning", "authenticate = yes" },
    { "--authenticate", "!would not keep: no secrets; use keys" },
    { "--authenticate=false", "warning" },
    { "--no-authenticate", "warning" },
    { "", "!MESOS_AUTHENTICATE", .variables = "MESOS_AUTHENTICATE=true" },
    { "", "!conf:1: --authenticate is a Mesos flag", "authenticate = yes" },

    { "--port=1", "port=1", "port = 4", "MEZZO_PORT=2 MESOS_PORT=3" },
    { "", "port=2", "port = 4", "MEZZO_PORT=2 MESOS_PORT=3" },
    { "", "port=3", "port = 4", "MEZZO_PORT= MESOS_PORT=3" },
    { "", "port=4", "port = 4" },
    { "--env=A", "env=A", "env = B" },
    { "", "timeout=2000", .variables = "MESOS_SLAVE_TIMEOUT=2secs" },
    { "", "timeout=1000", .variables = "MESOS_SLAVE_TIMEOUT=2s MESOS_AGENT_TIMEOUT=1s" },
    { "", "", .variables = "MEZZO_FORCE=1 MEZZO_N=3 MEZZO_TASK_ID=t" },
    { "", "!variable MEZZO_PORT: --port: 'x'", .variables = "MEZZO_PORT=x" },

    { "", "name=a port=1", "\xef\xbb\xbfname=a\r\n\r\n  # note\r\n\tport\t=\t1  \r\n" },
    { "", "work_dir=/a", "--Work-Dir=/a" },
    { "", "port=1",
      "port\xc2\xa0=\xc2\xa0"
      "1" },
    { "", "port=1", "# caf\xe9\nport = 1 # was 2" },
    { "", "name=a#b", "name = a#b" },
    { "", "name=a # b", "name = \"a # b\" # quoted" },
    { "", "name=secret", "name = 'file://@'" },
    { "", "env=A env=B", "env = A\nenv = B\n" },
    { "", "!conf:3: --port is given twice", "port = 1\r\n\r\nport = 2" },
    { "", "!conf:2: unknown flag --prot; did you mean --port?", "# x\nprot = 1" },
    { "", "!conf:1: expected 'name = value'", "port: 1" },
    { "", "!conf:1: --port: '' is not", "port =" },
    { "", "!conf:1: --force can be given only on the command line", "force = true" },
    { "", "!conf:1: --config can be given only on the command line", "config = /a" },
    { "", "!conf:1: the quote is not closed", "name = \"a" },
    { "", "!conf:1: the value is in typographic quotes", "name = \u201ca\u201d" },
};

static char *expand(const char *text)
{
    AUTO_BUF struct buf out = { 0 };
    for (; text && *text; text++) {
        if (*text == '@')
            buf_puts(&out, scratch_file("secret", BYTES("\xef\xbb\xbf secret\r\n")));
        else
            buf_putc(&out, *text);
    }
    return arena_strdup(&scratch, buf_text(&out));
}

static struct flag_list split(const char *text)
{
    struct flag_list words = { 0 };
    for (char *rest = arena_strdup(&scratch, text); text_is_set(rest);)
        ARENA_APPEND(&scratch, words.items, words.count, expand(strsep(&rest, " ")));
    return words;
}

static void show_number(struct buf *out, const char *name, int64_t value, int64_t usual)
{
    if (value != usual)
        buf_printf(out, " %s=%" PRId64, name, value);
}

static const char *show(const struct flag_set *set)
{
    struct flag_list operands = set->operands;
    AUTO_BUF struct buf out = { 0 };
    if (options.name)
        buf_printf(&out, " name=%s", options.name);
    if (options.work_dir)
        buf_printf(&out, " work_dir=%s", options.work_dir);
    for (size_t i = 0; i < options.env.count; i++)
        buf_printf(&out, " env=%s", options.env.items[i]);
    buf_printf(&out, "%s%s", options.strict ? "" : " strict=no", options.force ? " force" : "");
    show_number(&out, "port", options.port, 5050);
    show_number(&out, "count", options.count, 0);
    show_number(&out, "timeout", options.timeout, 0);
    show_number(&out, "cache", options.cache, 0);
    show_number(&out, "mem", options.mem, 0);
    for (size_t i = 0; i < operands.count; i++)
        buf_printf(&out, " <%s>", operands.items[i]);
    for (size_t i = 0; i < set->warnings.count; i++)
        buf_puts(&out, " warning");
    return text_trim(arena_strdup(&scratch, buf_text(&out)));
}

static const char *parse(const char *line, const char *config_file, bool stop_at_operand)
{
    AUTO(flags_free)
    struct flag_set set = {
        .groups = { { common_flags, &options }, { command_flags, &options, true } },
        .unsupported = { unsupported_flags },
        .config_file = config_file,
        .packaged = { { scratch_path("etc/usual") }, "name" },
        .stop_at_operand = stop_at_operand,
    };
    struct error err;
    struct flag_list words = split(line);
    switch (flags_parse(&set, words.count, words.items, &err)) {
    case FLAGS_PARSED:
        return show(&set);
    case FLAGS_WANT_HELP:
        return "help";
    case FLAGS_WANT_VERSION:
        return "version";
    default:
        return failure(&err);
    }
}

TEST_ROWS(settings_come_from_the_strongest_source, cases)
{
    /* Check and the sanitizers have read their own variables by now. */
    clearenv();
    struct flag_list variables = split(cases[_i].variables);
    for (size_t i = 0; i < variables.count; i++)
        putenv((char *)variables.items[i]);
    const char *text = expand(cases[_i].file);
    const char *path = *text ? scratch_file("conf", text, strlen(text)) : scratch_path("absent");
    expect_outcome(cases[_i].words, parse(cases[_i].words, path, false), cases[_i].want);
}

TEST(config_names_another_file)
{
    clearenv();
    const char *line = arena_printf(&scratch, "--config=%s", scratch_file("b", BYTES("port=2")));
    expect_outcome(line, parse(line, scratch_file("a", BYTES("name=a")), false), "port=2");
}

TEST(a_command_keeps_its_own_options)
{
    clearenv();
    expect_outcome("ls", parse("--force ls --help", NULL, true), "force <ls> <--help>");
}

/* `files` is PATH=CONTENT, separated by '|'. --config_dir is `d`. */
static const struct {
    const char *files, *want, *words, *file;
} layouts[] = {
    { "d/port=\xef\xbb\xbf\r\n 1 \r\n|d/Work-Dir=/a\n", "work_dir=/a port=1" },
    { "d/port=\xc2\xa0 1\xc2\xa0 \xc2\xa0\n", "port=1" },
    { "d/?no-strict=|d/slave_timeout=2secs", "strict=no timeout=2000" },
    { "d/strict=false", "strict=no" },
    { "d/port=1|d/count=1|d/cache=1B", "port=2 count=3 cache=1", "--port=2", "count = 3" },
    { "d/name/b=2\n|d/name/a=[1-2]|d/name/a~=0", "name=a:[1-2]\nb:2" },
    { "d/.port.swp=|d/port~=|d/port.dpkg-old=|d/port.rpmnew=", "" },
    { "d/quorum=1", "warning" },
    { "d/port=1|mesos/zk=zk://z\n", "name=zk://z port=1" },
    { "d/name=own|mesos/zk=zk://z\n", "name=own" },
    { "d/port=\n\nx\n", "!d/port:3: --port: 'x' is not" },
    { "d/prot=1", "!d/prot:1: unknown flag --prot; did you mean --port?" },
    { "d/?port=", "!d/?port: --port needs a value" },
    { "d/?strict=|d/strict=1", "!--strict is given twice" },
    { "d/?force=", "!only on the command line" },
    { "d/?authenticate=", "!d/?authenticate: --authenticate is a Mesos flag" },
    { "d/port/a=1", "!d/port: only an agent's" },
    { "d/name/a=1\n2", "!d/name/a: expected one value" },
    { "e/port=1", "!--config_dir: read the directory" },
};

static void lay_out(const char *files)
{
    struct error err;
    for (char *rest = arena_strdup(&scratch, files); rest;) {
        char *content = strsep(&rest, "|");
        const char *name = arena_printf(&scratch, "etc/%s", strsep(&content, "="));
        char *directory = dirname(arena_strdup(&scratch, scratch_path(name)));
        REQUIRE_OK(make_directories(directory, 0700, &err) == 0, err);
        scratch_file(name, content, strlen(content));
    }
}

TEST_ROWS(a_directory_has_a_file_for_each_flag, layouts)
{
    clearenv();
    lay_out(layouts[_i].files);
    const char *text = text_or(layouts[_i].file, "");
    const char *line = arena_printf(&scratch, "--config_dir=%s/ %s", scratch_path("etc/d"),
                                    text_or(layouts[_i].words, ""));
    expect_outcome(layouts[_i].files, parse(line, scratch_file("conf", text, strlen(text)), false),
                   layouts[_i].want);
}

static const char *const hints[][2] = { { "", "warning" }, { "--config=/dev/null", "" } };

TEST_ROWS(the_usual_directory_is_mentioned_but_not_read, hints)
{
    clearenv();
    lay_out("usual/port=1");
    expect_outcome(hints[_i][0], parse(hints[_i][0], scratch_path("absent"), false), hints[_i][1]);
}

static const char *const paths[][2] = {
    { "", "!line 2:" },
    { "a", "!line 3:" },
    { "b[0]", "!line 5:" },
    { "b[1] is wrong", "!line 6:" },
    { "b[1].a", "!line 7:" },
    { "b[1].ab", "!line 6:" },
    { "b[1].absent", "!line 6:" },
    { "b[9].a", "!line 4:" },
};

TEST_ROWS(a_path_in_json_has_a_line, paths)
{
    const char *text = "\n{\n'a': ',]\\'{',\n'b' : [\n[1, {'a': 2}],\n{'ab': 1,\n'a': 2}]}";
    struct error err = { .text = "wrong" };
    json_config_locate(with_double_quotes(text), paths[_i][0], &err);
    expect_outcome(paths[_i][0], failure(&err), paths[_i][1]);
}

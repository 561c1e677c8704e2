/* One table per program drives the command line, the environment, the configuration file and
 * --help. The command line wins, then MEZZO_NAME, then MESOS_NAME, then the file. */
#pragma once

#include <stdio.h>

#include "common/base/arena.h"
#include "common/base/error.h"

enum { EXIT_USAGE = 2 };

/* The type of the member that a flag sets. */
enum flag_type {
    FLAG_TEXT,      /* const char *, which file://PATH reads from a file */
    FLAG_PATH,      /* const char * */
    FLAG_LIST,      /* struct flag_list: may be repeated */
    FLAG_BOOL,      /* bool */
    FLAG_INTEGER,   /* int64_t */
    FLAG_PORT,      /* int64_t */
    FLAG_NUMBER,    /* double */
    FLAG_DURATION,  /* int64_t milliseconds */
    FLAG_SIZE,      /* int64_t bytes */
    FLAG_MEGABYTES, /* int64_t bytes, where a bare number means MiB */
};

struct flag_list {
    const char **items;
    size_t count;
};

struct flag {
    const char *name;
    enum flag_type type;
    size_t offset;
    const char *fallback; /* parsed like any other value; NULL leaves the member as it is */
    const char *help;
    int64_t minimum;   /* 1 for a text that may not be empty */
    const char *alias; /* one letter, or the name that Mesos also had */
    bool is_secret;
};

/* Flags that set the members of one struct. The table ends with a zeroed row. */
struct flag_group {
    const struct flag *flags;
    void *target;
    bool command_line_only;
};

/* Names of Mesos flags that Mezzo does not act on, each list ending with NULL. */
struct foreign_flags {
    const char *const *ignored; /* draw a warning */
    const char *const *unsafe;  /* promise something that would not be given: stop start-up */
};

struct flag_set {
    const char *usage;
    const char *about;
    struct flag_group groups[4];
    struct foreign_flags foreign;
    const char *config_file; /* read if it exists, unless --config names another */
    bool stop_at_operand;    /* whatever follows the first operand is an operand too */

    struct flag_list operands;
    struct arena arena; /* holds every string that was parsed */
};

enum flags_result { FLAGS_FAILED = -1, FLAGS_PARSED, FLAGS_WANT_HELP, FLAGS_WANT_VERSION };

/* `argv` does not include the program's name. */
enum flags_result flags_parse(struct flag_set *set, size_t argc, const char *const *argv,
                              struct error *err);
/* The same, but answers --help and --version and reports mistakes, and then exits. */
void flags_parse_or_exit(struct flag_set *set, size_t argc, const char *const *argv);
void flags_print_help(const struct flag_set *set, FILE *out);
/* Gives each member its default, for a table that no command line is parsed with. */
void flags_set_defaults(const struct flag *flags, void *target, struct arena *arena);
/* As it could be given again, in `arena`. NULL if it is not set, or is a secret. */
const char *flag_format(const struct flag *flag, const void *target, struct arena *arena);
void flags_free(struct flag_set *set);

/* Shared by the two halves of the implementation. */
int flag_assign(const struct flag *flag, void *target, const char *value, struct arena *arena,
                struct error *err);
int flag_parse_bool(const char *text, bool *value, struct error *err);

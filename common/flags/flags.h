/* Parses a program's settings. One table per program drives the command line, the environment, the
 * configuration file and --help. The command line wins, then MEZZO_NAME, then MESOS_NAME, then the
 * file, then the directory of one file for each flag.
 *
 * The flag_set owns every string that it stores in a target, until flags_free. An error names the
 * flag, and the file and line or the variable that gave its value. */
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
    unsigned offset;
    const char *fallback; /* parsed like any other value; NULL leaves the member as it is */
    const char *help;
    int64_t minimum;   /* 1 for a text that may not be empty */
    const char *alias; /* one letter, or the name that Mesos also had */
    bool is_secret;
    bool is_json;     /* as in Mesos, a bare absolute path then names a file too */
    bool has_entries; /* NAME:VALUE, each of which can be a file in a directory */
};

/* Flags that set the members of one struct. The table ends with a zeroed row. */
struct flag_group {
    const struct flag *flags;
    void *target;
    bool command_line_only;
};

/* What a Mesos flag promises about security, unless its value is empty, false or harmless. */
enum flag_promise {
    PROMISE_NONE,
    PROMISE_AUTHENTICATION, /* kept, unless the program is told to admit anonymous callers */
    PROMISE_BROKEN,         /* stops start-up */
};

/* A row of Mesos flags that Mezzo recognises but does not act on. The table ends with a zeroed
 * row. */
struct unsupported_flag {
    const char *names; /* separated by spaces */
    const char *reason;
    const char *remedy;
    enum flag_promise promise;
    /* These values name what Mezzo does anyway, and draw no warning. Spaces separate them. */
    const char *taken;
    bool (*is_harmless)(const char *value); /* whether it promises nothing; may be NULL */
};

/* Mesos's packages had a file for each flag, which --config_dir reads. */
struct packaged_layout {
    const char *directories[2]; /* the usual ones, which draw a hint */
    const char *zk_flag;        /* what mesos/zk sets */
};

struct flag_set {
    const char *usage;
    const char *about;
    struct flag_group groups[5];
    const struct unsupported_flag *unsupported[2];
    const struct unsupported_flag
        *unsupported_variables;      /* the first match counts; "A*" is a prefix */
    const char *config_file;         /* read if it exists, unless --config names another */
    struct packaged_layout packaged; /* needed with `config_file` */
    bool stop_at_operand;            /* whatever follows the first operand is an operand too */

    /* flags_parse fills these in. */
    struct flag_list operands;
    struct flag_list warnings; /* for the caller to log, once it knows where */
    /* This is a flag or variable that was given and makes PROMISE_AUTHENTICATION; or NULL. */
    const char *authentication_promised_by;
    struct arena arena; /* holds every string that was parsed */

    /* The rest is private to common/flags. */
    const char *config;
    const char *config_dir;
    struct flag_slot *slots;
    size_t slot_count;
};

enum flags_result { FLAGS_FAILED = -1, FLAGS_PARSED, FLAGS_WANT_HELP, FLAGS_WANT_VERSION };

/* `argv` does not include the program's name. */
enum flags_result flags_parse(struct flag_set *set, size_t argc, const char *const *argv,
                              struct error *err);
/* Works as flags_parse, but answers --help and --version and reports mistakes, and then exits. */
void flags_parse_or_exit(struct flag_set *set, size_t argc, const char *const *argv);
/* If the error has a `flag`, adds the variable, or the file and line, that gave that flag
 * its value. Returns -1. */
int flags_locate(const struct flag_set *set, struct error *err);
/* Adds to `warnings`. */
void flags_warn(struct flag_set *set, const char *format, ...) PRINTF_LIKE(2, 3);
void flags_print_help(const struct flag_set *set, FILE *out);
/* Gives each member its default, for a table that no command line is parsed with. */
void flags_set_defaults(const struct flag *flags, void *target, struct arena *arena);
/* Returns the value as it could be given again, in `arena`; or NULL if it is not set, is a list or
 * is a secret. */
const char *flag_format(const struct flag *flag, const void *target, struct arena *arena);
void flags_free(struct flag_set *set);

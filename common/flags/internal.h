/* Declares what the files that implement flags.h share. All of it lives in the flag_set's arena. */
#pragma once

#include "common/flags/flags.h"

#define FLAG_NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"

enum flag_source {
    FROM_NOWHERE,
    FROM_COMMAND_LINE,
    FROM_ENVIRONMENT,
    FROM_FILE,
    FROM_DIRECTORY,
    FROM_DEFAULTS,
};

/* Where a value was found. Its strings last as long as the set. */
struct flag_origin {
    enum flag_source source;
    const char *place; /* what names the flag: a variable, or a line of a file. May be NULL */
    const char *file;  /* what holds the value and nothing else. May be NULL */
    unsigned lines_before;
    bool is_one_line;
    struct flag_list entries; /* if `file` is a directory, the file behind each line */
};

/* A slot is one flag that the program recognises. It has either `flag` and `group`, or
 * `unsupported`. */
struct flag_slot {
    const char *name;
    const struct flag *flag;
    const struct flag_group *group;
    const struct unsupported_flag *unsupported;
    struct flag_origin origin;
};

/* ---- flags.c. Every name is normal: in lower case, and with '_' for '-'. */
const char *flags_normal_name(struct flag_set *set, const char *name, size_t length);
struct flag_slot *flags_find(const struct flag_set *set, const char *name);
/* Does nothing if a stronger source has set the flag. A NULL value is for --NAME or --no-NAME. */
int flags_set_value(struct flag_set *set, const char *name, const char *value,
                    struct flag_origin origin, struct error *err);

/* ---- values.c */
int flag_assign(const struct flag *flag, void *target, const char *value, struct arena *arena,
                struct error *err);
int flag_parse_bool(const char *text, bool *value, struct error *err);

/* ---- origins.c */
/* Returns the file's content without the space around it, and records the file in `origin`. Returns
 * NULL on failure. */
const char *flag_read_value(const char *path, struct flag_origin *origin, struct arena *arena,
                            struct error *err);
/* Puts the origin's file and line, and its place, before the error's text. Returns -1. */
int flag_origin_locate(const struct flag_origin *origin, struct error *err);

/* ---- config_file.c and config_dir.c */
int flags_read_file(struct flag_set *set, struct error *err);
int flags_read_directory(struct flag_set *set, struct error *err);

/* ---- unsupported.c */
void flags_add_unsupported_slots(struct flag_set *set, const struct unsupported_flag *table);
/* Warns of a Mesos flag that was given, or refuses it if its promise would be broken. */
int flags_report_unsupported(struct flag_set *set, const struct flag_slot *slot, const char *value,
                             struct error *err);
int flags_report_unsupported_variables(struct flag_set *set, struct error *err);

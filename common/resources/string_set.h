/* A set of strings, kept sorted: the value of a SET resource. The set owns its strings. A zeroed
 * struct is empty. */
#pragma once

#include "common/base/error.h"

struct string_set {
    char **items;
    size_t count;
};

/* Copies `count` strings in any order. Refuses repeats, and what the text form cannot hold. */
int string_set_create(struct string_set *out, const char *const *items, size_t count,
                      struct error *err);
void string_set_add(struct string_set *set, const struct string_set *other);
void string_set_subtract(struct string_set *set, const struct string_set *other);
bool string_set_contains(const struct string_set *set, const struct string_set *other);
void string_set_free(struct string_set *set);

/* A set of strings, kept sorted: the value of a SET resource. A zeroed struct is empty. */
#pragma once

#include "common/base/error.h"

struct names {
    char **items;
    size_t count;
};

/* Copies `count` strings in any order. Refuses repeats, and what the text form cannot hold. */
int names_create(struct names *out, const char *const *items, size_t count, struct error *err);
void names_add(struct names *names, const struct names *other);
void names_subtract(struct names *names, const struct names *other);
bool names_contain(const struct names *names, const struct names *other);
void names_free(struct names *names);

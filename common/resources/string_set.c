#include "common/resources/string_set.h"

#include "common/base/text.h"

static int compare(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static bool holds(char *const *items, size_t count, const char *name)
{
    return count && bsearch(&name, items, count, sizeof(*items), compare);
}

static int check_sorted(const struct string_set *set, struct error *err)
{
    for (size_t i = 0; i < set->count; i++) {
        const char *item = set->items[i];
        if (!*item || strpbrk(item, ",;{} \t\n\r\v\f") || !text_is_clean(item))
            return error_set(err, "the set item '%s' is empty, or holds a space or one of , ; { }",
                             item);
        if (i && strcmp(item, set->items[i - 1]) == 0)
            return error_set(err, "the set holds '%s' twice", item);
    }
    return 0;
}

int string_set_create(struct string_set *out, const char *const *items, size_t count,
                      struct error *err)
{
    *out = (struct string_set){ .items = xcalloc(count, sizeof(char *)), .count = count };
    for (size_t i = 0; i < count; i++)
        out->items[i] = xstrdup(items[i]);
    qsort(out->items, count, sizeof(char *), compare);
    if (check_sorted(out, err) == 0)
        return 0;
    string_set_free(out);
    return -1;
}

void string_set_add(struct string_set *set, const struct string_set *other)
{
    size_t before = set->count;
    set->items = xreallocarray(set->items, before + other->count, sizeof(char *));
    for (size_t i = 0; i < other->count; i++) {
        if (!holds(set->items, before, other->items[i]))
            set->items[set->count++] = xstrdup(other->items[i]);
    }
    qsort(set->items, set->count, sizeof(char *), compare);
}

void string_set_subtract(struct string_set *set, const struct string_set *other)
{
    size_t kept = 0;
    for (size_t i = 0; i < set->count; i++) {
        if (holds(other->items, other->count, set->items[i]))
            free(set->items[i]);
        else
            set->items[kept++] = set->items[i];
    }
    set->count = kept;
}

bool string_set_contains(const struct string_set *set, const struct string_set *other)
{
    for (size_t i = 0; i < other->count; i++) {
        if (!holds(set->items, set->count, other->items[i]))
            return false;
    }
    return true;
}

void string_set_free(struct string_set *set)
{
    for (size_t i = 0; i < set->count; i++)
        free(set->items[i]);
    free(set->items);
    *set = (struct string_set){ 0 };
}

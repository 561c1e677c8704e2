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

static int check_sorted(const struct names *names, struct error *err)
{
    for (size_t i = 0; i < names->count; i++) {
        const char *item = names->items[i];
        if (!*item || strpbrk(item, ",;{} \t\n\r\v\f") || !text_is_clean(item))
            return error_set(err, "the set item '%s' is empty, or holds a space or one of , ; { }",
                             item);
        if (i && strcmp(item, names->items[i - 1]) == 0)
            return error_set(err, "the set holds '%s' twice", item);
    }
    return 0;
}

int names_create(struct names *out, const char *const *items, size_t count, struct error *err)
{
    *out = (struct names){ xcalloc(count, sizeof(char *)), count };
    for (size_t i = 0; i < count; i++)
        out->items[i] = xstrdup(items[i]);
    qsort(out->items, count, sizeof(char *), compare);
    if (check_sorted(out, err) == 0)
        return 0;
    names_free(out);
    return -1;
}

void names_add(struct names *names, const struct names *other)
{
    size_t before = names->count;
    names->items = xreallocarray(names->items, before + other->count, sizeof(char *));
    for (size_t i = 0; i < other->count; i++) {
        if (!holds(names->items, before, other->items[i]))
            names->items[names->count++] = xstrdup(other->items[i]);
    }
    qsort(names->items, names->count, sizeof(char *), compare);
}

void names_subtract(struct names *names, const struct names *other)
{
    size_t kept = 0;
    for (size_t i = 0; i < names->count; i++) {
        if (holds(other->items, other->count, names->items[i]))
            free(names->items[i]);
        else
            names->items[kept++] = names->items[i];
    }
    names->count = kept;
}

bool names_contain(const struct names *names, const struct names *other)
{
    for (size_t i = 0; i < other->count; i++) {
        if (!holds(names->items, names->count, other->items[i]))
            return false;
    }
    return true;
}

void names_free(struct names *names)
{
    for (size_t i = 0; i < names->count; i++)
        free(names->items[i]);
    free(names->items);
    *names = (struct names){ 0 };
}

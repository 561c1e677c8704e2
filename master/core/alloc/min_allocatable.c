#include "master/core/alloc/min_allocatable.h"

#include "common/base/text.h"

enum { MAX_ALTERNATIVES = 100 };

struct min_allocatable {
    struct resources *alternatives;
    size_t count;
};

static int add_alternative(struct min_allocatable *min_allocatable, struct resource_list list,
                           struct error *err)
{
    if (min_allocatable->count == MAX_ALTERNATIVES)
        return error_set(err, "there are more than %d alternatives", MAX_ALTERNATIVES);
    if (!list.count)
        return error_set(err, "an alternative is empty");
    min_allocatable->alternatives = xreallocarray(
        min_allocatable->alternatives, min_allocatable->count + 1, sizeof(struct resources));
    struct resources *added = &min_allocatable->alternatives[min_allocatable->count++];
    *added = (struct resources){ 0 };
    return resources_from_list(added, list, err);
}

struct min_allocatable *min_allocatable_parse(const char *text, struct error *err)
{
    AUTO_ARENA struct arena arena = { 0 };
    struct min_allocatable *min_allocatable = xcalloc(1, sizeof(*min_allocatable));
    for (char *rest = arena_strdup(&arena, text_or(text, NULL)); rest;) {
        struct resource_list list = { 0 };
        if (resource_list_parse(&list, strsep(&rest, "|"), NULL, &arena, err) < 0 ||
            add_alternative(min_allocatable, list, err) < 0) {
            min_allocatable_destroy(min_allocatable);
            return NULL;
        }
    }
    return min_allocatable;
}

struct min_allocatable *
min_allocatable_from_message(const OfferFiltersMinAllocatableResources *message, struct error *err)
{
    AUTO_ARENA struct arena arena = { 0 };
    struct min_allocatable *min_allocatable = xcalloc(1, sizeof(*min_allocatable));
    for (size_t i = 0; i < message->n_quantities; i++) {
        struct resource_list list = { 0 };
        for (size_t j = 0; j < message->quantities[i]->n_quantities; j++) {
            const OfferFiltersResourceQuantitiesQuantitiesEntry *entry =
                message->quantities[i]->quantities[j];
            ARENA_APPEND(&arena, list.items, list.count,
                         ARENA_MSG(&arena, Resource, .name = text_or(entry->key, ""),
                                   .type = VALUE_TYPE_SCALAR, .scalar = entry->value));
        }
        if (add_alternative(min_allocatable, list, err) < 0) {
            min_allocatable_destroy(min_allocatable);
            return NULL;
        }
    }
    return min_allocatable;
}

bool min_allocatable_is_met(const struct min_allocatable *min_allocatable,
                            const struct resources *resources)
{
    for (size_t i = 0; i < min_allocatable->count; i++) {
        if (resources_cover(resources, &min_allocatable->alternatives[i]))
            return resources->count > 0;
    }
    return !min_allocatable->count && resources->count;
}

void min_allocatable_destroy(struct min_allocatable *min_allocatable)
{
    if (!min_allocatable)
        return;
    for (size_t i = 0; i < min_allocatable->count; i++)
        resources_free(&min_allocatable->alternatives[i]);
    free(min_allocatable->alternatives);
    free(min_allocatable);
}

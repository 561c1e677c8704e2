#include "master/core/alloc/min_allocatable.h"

#include "common/base/text.h"

enum { MAX_ALTERNATIVES = 100 };

struct minimums {
    struct resources *alternatives;
    size_t count;
};

static int add_alternative(struct minimums *minimums, struct resource_list list, struct error *err)
{
    if (minimums->count == MAX_ALTERNATIVES)
        return error_set(err, "there are more than %d alternatives", MAX_ALTERNATIVES);
    if (!list.count)
        return error_set(err, "an alternative is empty");
    minimums->alternatives =
        xreallocarray(minimums->alternatives, minimums->count + 1, sizeof(struct resources));
    struct resources *added = &minimums->alternatives[minimums->count++];
    *added = (struct resources){ 0 };
    return resources_from_list(added, list, err);
}

struct minimums *minimums_parse(const char *text, struct error *err)
{
    AUTO_ARENA struct arena arena = { 0 };
    struct minimums *minimums = NEW(struct minimums, 0);
    for (char *rest = arena_strdup(&arena, text_or(text, NULL)); rest;) {
        struct resource_list list = { 0 };
        if (resource_list_parse(&list, strsep(&rest, "|"), NULL, &arena, err) < 0 ||
            add_alternative(minimums, list, err) < 0) {
            minimums_destroy(minimums);
            return NULL;
        }
    }
    return minimums;
}

struct minimums *minimums_from_message(const OfferFiltersMinAllocatableResources *message,
                                       struct error *err)
{
    AUTO_ARENA struct arena arena = { 0 };
    struct minimums *minimums = NEW(struct minimums, 0);
    for (size_t i = 0; i < message->n_quantities; i++) {
        struct resource_list list = { 0 };
        for (size_t j = 0; j < message->quantities[i]->n_quantities; j++) {
            const OfferFiltersResourceQuantitiesQuantitiesEntry *entry =
                message->quantities[i]->quantities[j];
            ARENA_APPEND(&arena, list.items, list.count,
                         ARENA_MSG(&arena, Resource, .name = text_or(entry->key, ""),
                                   .type = VALUE_TYPE_SCALAR, .scalar = entry->value));
        }
        if (add_alternative(minimums, list, err) < 0) {
            minimums_destroy(minimums);
            return NULL;
        }
    }
    return minimums;
}

bool minimums_are_met(const struct minimums *minimums, const struct resources *resources)
{
    for (size_t i = 0; i < minimums->count; i++) {
        if (resources_cover(resources, &minimums->alternatives[i]))
            return resources->count > 0;
    }
    return !minimums->count && resources->count;
}

void minimums_destroy(struct minimums *minimums)
{
    if (!minimums)
        return;
    for (size_t i = 0; i < minimums->count; i++)
        resources_free(&minimums->alternatives[i]);
    free(minimums->alternatives);
    free(minimums);
}

/* The minimum is the least that is worth offering. It is a list of alternatives, of which an offer
 * must cover at least one. With no alternatives, any offer that is not empty will do. */
#pragma once

#include "common/resources/convert.h"

struct min_allocatable;

/* These two return NULL on an error. `text` is like "cpus:0.01|mem:32". */
struct min_allocatable *min_allocatable_parse(const char *text, struct error *err);
struct min_allocatable *
min_allocatable_from_message(const OfferFiltersMinAllocatableResources *message, struct error *err);
bool min_allocatable_is_met(const struct min_allocatable *min_allocatable,
                            const struct resources *resources);
void min_allocatable_destroy(struct min_allocatable *min_allocatable); /* accepts NULL */

/* The least that is worth offering: alternatives, of which an offer must hold at least one.
 * With no alternatives, anything will do. */
#pragma once

#include "common/resources/convert.h"

struct min_allocatable;

struct min_allocatable *min_allocatable_parse(const char *text,
                                              struct error *err); /* "cpus:0.01|mem:32" */
struct min_allocatable *
min_allocatable_from_message(const OfferFiltersMinAllocatableResources *message, struct error *err);
bool min_allocatable_is_met(const struct min_allocatable *min_allocatable,
                            const struct resources *resources);
void min_allocatable_destroy(struct min_allocatable *min_allocatable); /* accepts NULL */

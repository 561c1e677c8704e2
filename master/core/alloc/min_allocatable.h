/* The least that is worth offering: alternatives, of which an offer must hold at least one.
 * With no alternatives, anything will do. */
#pragma once

#include "common/resources/convert.h"

struct minimums;

struct minimums *minimums_parse(const char *text, struct error *err); /* "cpus:0.01|mem:32" */
struct minimums *minimums_from_message(const OfferFiltersMinAllocatableResources *message,
                                       struct error *err);
bool minimums_are_met(const struct minimums *minimums, const struct resources *resources);
void minimums_destroy(struct minimums *minimums); /* accepts NULL */

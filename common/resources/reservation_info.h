/* Reads and writes the reservations, disk and volume of a Resource message: all of it but its name
 * and value. A resource's kind owns a copy of them. Only the conversions in this folder call
 * these. */
#pragma once

#include "common/resources/convert.h"

/* Checks those parts of `message`, in either of Mesos's formats, and makes an empty resource of its
 * kind. */
int reservation_info_read(struct resource *resource, const Resource *message,
                          enum resource_type type, struct error *err);
void reservation_info_write(Resource *message, const struct resource_kind *kind, bool refined,
                            struct arena *arena);
/* Describes them for a person: "(etl, dynamic)[volume db]". */
void reservation_info_describe(const struct resource_kind *kind, struct buf *out);

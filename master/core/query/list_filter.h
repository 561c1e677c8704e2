/* Applies a list request's conditions and search to the views of a list. It sees only what the
 * caller would be shown. */
#pragma once

#include "common/codec/pb.h"

/* Checks the request against the type of the list's views. Call this before list_filter_passes. */
int list_filter_check(const ListRequest *list, const ProtobufCMessageDescriptor *type,
                      struct error *err);
bool list_filter_passes(const ListRequest *list, const ProtobufCMessage *view);

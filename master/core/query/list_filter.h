/* Picks among the views of a list. It sees only what the caller would be shown. */
#pragma once

#include "common/codec/pb.h"

int list_filter_check(const ListRequest *list, const ProtobufCMessageDescriptor *type,
                      struct error *err);
bool list_filter_passes(const ListRequest *list, const ProtobufCMessage *view);

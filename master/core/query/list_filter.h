/* Picks among the views of a list. It sees only what the caller would be shown. */
#pragma once

#include "common/codec/pb.h"

int sieve_check(const ListRequest *list, const ProtobufCMessageDescriptor *type, struct error *err);
bool sieve_passes(const ListRequest *list, const ProtobufCMessage *view);

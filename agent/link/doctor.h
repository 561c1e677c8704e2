/* Answers `masterctl doctor`. */
#pragma once

#include "common/codec/pb.h"

struct event_base;
struct examiner;

struct examiner *examiner_create(struct event_base *base,
                                 void (*send)(void *context, const Frame *frame), void *context);
void examiner_destroy(struct examiner *examiner); /* accepts NULL */
void examiner_serve(struct examiner *examiner, const Frame *request);
void examiner_drop_requests(struct examiner *examiner); /* the connection has ended */

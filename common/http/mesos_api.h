/* What Mesos's v1 APIs have in common: a call is a POST of JSON or protobuf, and events are
 * RecordIO records in the response to SUBSCRIBE. */
#pragma once

#include "common/http/server.h"

enum api_format { API_JSON, API_PROTOBUF };

/* `call` is in the request's arena. */
typedef void api_call_fn(struct http_request *request, void *call);

/* Calls `on_call`, at once or later, unless it refuses the request or the caller leaves. */
void api_read_call(struct http_request *request, const ProtobufCMessageDescriptor *type,
                   api_call_fn *on_call);
/* Chooses by the Accept header. Returns false if it has refused the request. */
bool api_choose_format(struct http_request *request, enum api_format *format);

const char *api_media_type(enum api_format format);
void api_encode(struct buf *out, enum api_format format, const void *message);
void api_respond(struct http_request *request, enum api_format format, const void *response);

void api_begin_events(struct http_request *request, enum api_format format);
void api_send_record(struct http_request *request, const struct buf *record);
void api_send_event(struct http_request *request, enum api_format format, const void *event);

enum http_status api_status_of(RefusalCode code);

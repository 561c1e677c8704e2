/* What Mesos's v1 APIs have in common: a call is a POST of JSON or protobuf, and events are
 * RecordIO records in the response to SUBSCRIBE. */
#pragma once

#include "common/http/server.h"

enum mesos_api_format { MESOS_API_JSON, MESOS_API_PROTOBUF };

/* `call` is in the request's arena. */
typedef void mesos_api_call_fn(struct http_request *request, void *call);

/* Calls `on_call`, at once or later, unless it refuses the request or the caller leaves. */
void mesos_api_read_call(struct http_request *request, const ProtobufCMessageDescriptor *type,
                         mesos_api_call_fn *on_call);
/* Chooses by the Accept header. Returns false if it has refused the request. */
bool mesos_api_choose_format(struct http_request *request, enum mesos_api_format *format);

const char *mesos_api_media_type(enum mesos_api_format format);
void mesos_api_encode(struct buf *out, enum mesos_api_format format, const void *message);
void mesos_api_respond(struct http_request *request, enum mesos_api_format format,
                       const void *response);

void mesos_api_begin_events(struct http_request *request, enum mesos_api_format format);
void mesos_api_send_record(struct http_request *request, const struct buf *record);
void mesos_api_send_event(struct http_request *request, enum mesos_api_format format,
                          const void *event);

enum http_status mesos_api_status_of(RefusalCode code);

/* One-shot calls. An HTTP request becomes one native frame to the core, from a peer that lasts as
 * long as the request. So masterctl and every endpoint meet the same handlers, permissions and
 * audit trail. */
#pragma once

#include "master/api/server_state.h"

/* Must answer the request. `answer` may be a refusal. */
typedef void http_call_answer_fn(struct http_request *request, const Frame *answer);

/* Sends `frame` with the request's identity. Calls `on_answer`, at once or later, unless the client
 * leaves first. */
void http_call_run(struct http_request *request, const Frame *frame,
                   http_call_answer_fn *on_answer);
/* Disconnects the peers of finished calls. It must not be called from within the core. */
void http_call_free_finished(struct server *server);

/* Each passes a refusal on, and otherwise answers with that status and no body. */
void http_call_respond_ok(struct http_request *request, const Frame *answer);
void http_call_respond_accepted(struct http_request *request, const Frame *answer);

/* Serves POST /api/mezzo, which takes a Frame as JSON and answers in the form of `masterctl
 * --json`. */
void http_call_serve_frame(struct http_request *request);

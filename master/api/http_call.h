/* An HTTP request that is one native frame to the core, so that masterctl and every endpoint meet
 * the same handlers, permissions and audit trail. */
#pragma once

#include "master/api/server_state.h"

/* Must answer the request. `answer` may be a refusal. */
typedef void http_call_answer_fn(struct http_request *request, const Frame *answer);

void http_call_run(struct http_request *request, const Frame *frame,
                   http_call_answer_fn *on_answer);
void http_call_free_finished(struct server *server);

/* Each passes a refusal on, and otherwise answers with that status and no body. */
void http_call_respond_ok(struct http_request *request, const Frame *answer);
void http_call_respond_accepted(struct http_request *request, const Frame *answer);

/* POST /api/mezzo: a Frame as JSON, answered by one in the form of `masterctl --json`. */
void http_call_serve_frame(struct http_request *request);

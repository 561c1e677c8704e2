/* Frames on a stream: a 4-byte big-endian length, then one Frame. */
#pragma once

#include "common/codec/pb.h"
#include "common/net/stream.h"

#define FRAMES_ALPN "mezzo/1"

struct frame_limits {
    size_t max_bytes;
    size_t max_fields;
};

enum frame_result { FRAME_TOO_LARGE = -2, FRAME_MALFORMED = -1, FRAME_INCOMPLETE, FRAME_READY };

/* Queues the frame. One that carries a task's input or output is overtaken by any other. */
void frame_send(struct stream *stream, const Frame *frame);
/* Takes one frame from the front. A length over the limit is refused before its bytes arrive. */
enum frame_result frame_receive(struct evbuffer *input, struct frame_limits limits,
                                struct arena *arena, Frame **frame, struct error *err);

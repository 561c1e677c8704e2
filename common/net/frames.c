#include "common/net/frames.h"

#include <arpa/inet.h>

#include "common/base/units.h"

enum { HEADER_SIZE = 4 };

static bool is_bulk(const Frame *frame)
{
    switch (frame->body_case) {
    case FRAME_BODY_OUTPUT:
        return frame->output->stdout_data.len || frame->output->stderr_data.len;
    case FRAME_BODY_READ_OUTPUT:
        return frame->read_output->input != NULL;
    case FRAME_BODY_READ_RUN:
        return frame->read_run->input != NULL;
    default:
        return false;
    }
}

void frame_send(struct stream *stream, const Frame *frame)
{
    size_t size = protobuf_c_message_get_packed_size(&frame->base);
    uint32_t header = htonl((uint32_t)size);
    struct evbuffer *output = is_bulk(frame) ? evbuffer_new() : stream_output(stream);
    struct evbuffer_iovec space;
    if (evbuffer_reserve_space(output, (ssize_t)(HEADER_SIZE + size), &space, 1) != 1)
        abort(); /* out of memory */
    memcpy(space.iov_base, &header, HEADER_SIZE);
    space.iov_len = HEADER_SIZE +
                    protobuf_c_message_pack(&frame->base, (uint8_t *)space.iov_base + HEADER_SIZE);
    evbuffer_commit_space(output, &space, 1);
    if (is_bulk(frame))
        stream_add_bulk(stream, output);
}

enum frame_result frame_receive(struct evbuffer *input, struct frame_limits limits,
                                struct arena *arena, Frame **frame, struct error *err)
{
    uint32_t header;
    if (evbuffer_copyout(input, &header, HEADER_SIZE) < HEADER_SIZE)
        return FRAME_INCOMPLETE;
    size_t size = ntohl(header);
    if (size > limits.max_bytes) {
        error_set(err, "a frame of %zu bytes is larger than the limit of %s", size,
                  format_size((int64_t)limits.max_bytes).text);
        return FRAME_TOO_LARGE;
    }
    if (evbuffer_get_length(input) < HEADER_SIZE + size)
        return FRAME_INCOMPLETE;
    const uint8_t *bytes = evbuffer_pullup(input, (ssize_t)(HEADER_SIZE + size));
    *frame = pb_decode(Frame_DESCRIPTOR, bytes + HEADER_SIZE, size, limits.max_fields, arena, err);
    evbuffer_drain(input, HEADER_SIZE + size);
    if (*frame)
        return FRAME_READY;
    error_wrap(err, "malformed frame");
    return FRAME_MALFORMED;
}

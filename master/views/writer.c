#include "master/views/writer.h"

#include <assert.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/base/units.h"

enum { SLICE_SIZE = 256 * KIB, LENGTH_SIZE = 5, LENGTH_DELIMITED = 2, MORE = 0x80 };

void view_writer_spill(struct view_writer *writer)
{
    struct buf *out = &writer->out;
    if (!writer->spill_fd || writer->is_protobuf || out->length < SLICE_SIZE)
        return;
    /* The last byte tells json_key whether a comma is due. */
    if (write_all(writer->spill_fd, out->data, out->length - 1) < 0)
        _exit(EXIT_FAILURE);
    buf_drop_front(out, out->length - 1);
}

static void write_varint(struct buf *out, size_t value)
{
    for (; value >= MORE; value >>= 7)
        buf_putc(out, (char)(value | MORE));
    buf_putc(out, (char)value);
}

static const ProtobufCFieldDescriptor *begin_field(struct view_part *part, const char *name)
{
    const ProtobufCFieldDescriptor *field =
        protobuf_c_message_descriptor_get_field_by_name(part->type, name);
    assert(field);
    struct buf *out = &part->writer->out;
    bool is_list = field->label == PROTOBUF_C_LABEL_REPEATED;
    if (part->writer->is_protobuf) {
        write_varint(out, field->id << 3 | LENGTH_DELIMITED);
        return field;
    }
    if (part->open_list && part->open_list != field)
        buf_putc(out, ']');
    if (is_list && part->open_list != field)
        json_raw(out, name, "[");
    json_key(out, is_list ? NULL : name);
    part->open_list = is_list ? field : NULL;
    return field;
}

static struct view_part begin_message(struct view_writer *writer, const void *head, size_t start)
{
    if (writer->is_protobuf) {
        pb_pack(head, &writer->out);
    } else {
        json_write_message(&writer->out, head, NULL);
        buf_truncate(&writer->out, writer->out.length - strlen("}"));
    }
    return (struct view_part){ .writer = writer,
                               .type = ((const ProtobufCMessage *)head)->descriptor,
                               .start = start };
}

struct view_part view_writer_begin(struct view_writer *writer, const void *head)
{
    return begin_message(writer, head, 0);
}

struct view_part view_writer_open(struct view_part *parent, const char *field, const void *head)
{
    struct view_writer *writer = parent->writer;
    begin_field(parent, field);
    if (writer->is_protobuf)
        buf_extend(&writer->out, LENGTH_SIZE);
    return begin_message(writer, head, writer->out.length);
}

void view_writer_add(struct view_part *part, const char *field, const void *message)
{
    struct view_writer *writer = part->writer;
    begin_field(part, field);
    if (writer->is_protobuf) {
        write_varint(&writer->out, protobuf_c_message_get_packed_size(message));
        pb_pack(message, &writer->out);
    } else {
        json_write_message(&writer->out, message, NULL);
        view_writer_spill(writer);
    }
}

void view_writer_close(struct view_part *part)
{
    struct buf *out = &part->writer->out;
    if (!part->writer->is_protobuf) {
        buf_puts(out, part->open_list ? "]}" : "}");
        return;
    }
    if (!part->start)
        return; /* the outermost message has no length */
    /* A varint may be padded, which let view_writer_open leave room for the length before it was
     * known. */
    size_t length = out->length - part->start;
    for (size_t left = LENGTH_SIZE; left; left--, length >>= 7)
        out->data[part->start - left] = (char)((length & (MORE - 1)) | (left > 1 ? MORE : 0));
}

#include "master/views/writer.h"

#include <assert.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/base/units.h"

enum { SLICE_SIZE = 256 * KIB, LENGTH_SIZE = 5, LENGTH_DELIMITED = 2, MORE = 0x80 };

void sheet_spill(struct sheet *sheet)
{
    struct buf *out = &sheet->out;
    if (!sheet->outlet || sheet->is_protobuf || out->length < SLICE_SIZE)
        return;
    /* The last byte tells json_key whether a comma is due. */
    if (write_all(sheet->outlet, out->data, out->length - 1) < 0)
        _exit(EXIT_FAILURE);
    buf_drop_front(out, out->length - 1);
}

static void write_varint(struct buf *out, size_t value)
{
    for (; value >= MORE; value >>= 7)
        buf_putc(out, (char)(value | MORE));
    buf_putc(out, (char)value);
}

static const ProtobufCFieldDescriptor *begin_field(struct sheet_part *part, const char *name)
{
    const ProtobufCFieldDescriptor *field =
        protobuf_c_message_descriptor_get_field_by_name(part->type, name);
    assert(field);
    struct buf *out = &part->sheet->out;
    bool is_list = field->label == PROTOBUF_C_LABEL_REPEATED;
    if (part->sheet->is_protobuf) {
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

static struct sheet_part begin_message(struct sheet *sheet, const void *head, size_t start)
{
    if (sheet->is_protobuf) {
        pb_pack(head, &sheet->out);
    } else {
        json_write_message(&sheet->out, head, NULL);
        buf_truncate(&sheet->out, sheet->out.length - strlen("}"));
    }
    return (struct sheet_part){ .sheet = sheet,
                                .type = ((const ProtobufCMessage *)head)->descriptor,
                                .start = start };
}

struct sheet_part sheet_begin(struct sheet *sheet, const void *head)
{
    return begin_message(sheet, head, 0);
}

struct sheet_part sheet_open(struct sheet_part *parent, const char *field, const void *head)
{
    struct sheet *sheet = parent->sheet;
    begin_field(parent, field);
    if (sheet->is_protobuf)
        buf_extend(&sheet->out, LENGTH_SIZE);
    return begin_message(sheet, head, sheet->out.length);
}

void sheet_add(struct sheet_part *part, const char *field, const void *message)
{
    struct sheet *sheet = part->sheet;
    begin_field(part, field);
    if (sheet->is_protobuf) {
        write_varint(&sheet->out, protobuf_c_message_get_packed_size(message));
        pb_pack(message, &sheet->out);
    } else {
        json_write_message(&sheet->out, message, NULL);
        sheet_spill(sheet);
    }
}

void sheet_close(struct sheet_part *part)
{
    struct buf *out = &part->sheet->out;
    if (!part->sheet->is_protobuf) {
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

/* The product's JSON codec as a filter, for test_schema.py. Each line of input is a message's full
 * name, a space, and then JSON or protobuf in base64. The answer is a line in the other form. */
#include <stdio.h>

#include "common/base/text.h"
#include "common/codec/base64.h"
#include "common/codec/json.h"

static const ProtobufCMessageDescriptor *find_type(const char *name)
{
    static const ProtobufCMessageDescriptor *const types[] = { ALL_DESCRIPTORS };
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        if (text_equal(types[i]->name, name))
            return types[i];
    }
    return NULL;
}

static int convert(const ProtobufCMessageDescriptor *type, const char *text, struct buf *out,
                   struct error *err)
{
    AUTO_ARENA struct arena arena = { 0 };
    AUTO_BUF struct buf packed = { 0 };
    const void *message;
    if (*text == '{') {
        message = json_read_message(type, text, strlen(text), &arena, err);
        if (message)
            pb_pack(message, &packed);
        base64_encode(out, (const uint8_t *)buf_text(&packed), packed.length);
    } else {
        uint8_t *bytes = arena_alloc(&arena, strlen(text) + 1);
        ptrdiff_t length = base64_decode(bytes, text, strlen(text));
        message = pb_decode(type, bytes, (size_t)MAX(length, 0), PB_MAX_FIELDS, &arena, err);
        if (message)
            json_write_message(out, message, NULL);
    }
    return message ? 0 : -1;
}

int main(void)
{
    AUTO_FREE char *line = NULL;
    for (size_t room = 0; getline(&line, &room, stdin) > 0;) {
        AUTO_BUF struct buf out = { 0 };
        struct error err;
        char *text = line;
        const ProtobufCMessageDescriptor *type = find_type(strsep(&text, " "));
        if (!type || !text)
            puts("!unknown type");
        else if (convert(type, text_trim(text), &out, &err) < 0)
            printf("!%s\n", err.text);
        else
            puts(buf_text(&out));
    }
    return EXIT_SUCCESS;
}

/* Turns a fuzzer's bytes into messages that fit the schema. Random ids would only ever be refused,
 * so it prefers values that it has observed. Once the bytes are used up, every choice is 0. */
#pragma once

#include "common/codec/pb.h"

enum { REMEMBERED_TYPES = 256, REMEMBERED_OF_EACH = 8 };

struct generator {
    const uint8_t *data;
    size_t left;
    struct arena arena; /* holds everything */
    struct memory {
        const void *key; /* a message's descriptor, or the name of a text field */
        bool is_text;
        const void *items[REMEMBERED_OF_EACH];
        size_t count;
    } memories[REMEMBERED_TYPES];
};

size_t generator_choose(struct generator *generator, size_t choices);
#define PICK(generator, array) (array)[generator_choose(generator, COUNT_OF(array))]

/* Remembers the message and all within it, which must live in the generator's arena. */
void generator_observe(struct generator *generator, const void *message);
/* Returns one of the latest observed messages of that type, or NULL. The caller may not change it.
 */
void *generator_recall(struct generator *generator, const ProtobufCMessageDescriptor *type);

void generator_add_field(struct generator *generator, void *message,
                         const ProtobufCFieldDescriptor *field);
/* Fills in what is required, and some of what else is absent. */
void generator_fill(struct generator *generator, void *message);

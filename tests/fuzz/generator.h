/* Turns a fuzzer's bytes into messages that fit the schema. Random ids would only ever be refused, so it prefers values that it has observed. Once the bytes are used up, every choice is 0. */
#pragma once

#include "common/codec/pb.h"

enum { REMEMBERED_TYPES = 256, REMEMBERED_OF_EACH = 8 };

struct inventor {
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

size_t choose(struct inventor *inventor, size_t choices);
#define PICK(inventor, array) (array)[choose(inventor, COUNT_OF(array))]

/* Remembers the message and all within it, which must live in the generator's arena. */
void overhear(struct inventor *inventor, const void *message);
/* Returns one of the latest observed messages of that type, or NULL. The caller may not change it. */
void *recall(struct inventor *inventor, const ProtobufCMessageDescriptor *type);

void invent_field(struct inventor *inventor, void *message, const ProtobufCFieldDescriptor *field);
/* Fills in what is required, and some of what else is absent. */
void embellish(struct inventor *inventor, void *message);

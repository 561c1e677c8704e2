/* Reads JSON that an operator wrote. Unlike a call, it is read strictly, since a misspelt name that
 * was skipped would go unnoticed. An error has the line of the mistake (see error_at_line), and
 * quotes no secret. Each function takes the text as it was written, and applies text_clean. */
#pragma once

#include "common/codec/pb.h"

struct json_t;

/* Returns jansson's tree, whose reference the caller drops; or NULL on failure. */
struct json_t *json_config_load(const char *text, struct error *err);
/* Returns a message in `arena`, or NULL. With `list`, the text is an array: the value of that
 * field. */
void *json_config_read(const ProtobufCMessageDescriptor *type, const char *list, const char *text,
                       struct arena *arena, struct error *err);
/* Gives the error the line of a path such as "rules[1].roles", or of as much of it as `text` has.
 * The path ends at a space. `text` is valid JSON. Returns -1. */
int json_config_locate(const char *text, const char *path, struct error *err);

#include "common/codec/json_config.h"

#include <ctype.h>
#include <jansson.h>

#include "common/base/text.h"
#include "common/codec/json.h"

enum { MAX_SHOWN = 80 };

static char *clean_copy(const char *written)
{
    return text_clean(xstrdup(written), CLEAN_OUTSIDE_QUOTES);
}

/* ---- From a path to its line. jansson keeps no positions, so the text is walked again. */

static const char *skip_space(const char *at)
{
    return at + strspn(at, " \t\r\n");
}

/* Steps over one byte, or over a whole string. */
static const char *step(const char *at)
{
    return at + (*at == '"' ? text_quoted_length(at) : 1);
}

/* Returns the next member or element of the same object or array, or NULL. */
static const char *next_sibling(const char *at)
{
    for (int depth = 0; *at && depth >= 0; at = step(at)) {
        if (*at == ',' && depth == 0)
            return skip_space(at + 1);
        if (*at == '[' || *at == '{')
            depth++;
        else if (*at == ']' || *at == '}')
            depth--;
    }
    return NULL;
}

static const char *find_element(const char *array, size_t index)
{
    const char *at = *array == '[' ? skip_space(array + 1) : NULL;
    for (; at && index; index--)
        at = next_sibling(at);
    return at;
}

static const char *find_member(const char *object, const char *key, size_t length)
{
    const char *at = *object == '{' ? skip_space(object + 1) : NULL;
    for (; at && *at == '"'; at = next_sibling(at)) {
        if (strncmp(at + 1, key, length) == 0 && at[length + 1] == '"')
            return at;
    }
    return NULL;
}

int json_config_locate(const char *text, const char *path, struct error *err)
{
    AUTO_FREE char *plain = clean_copy(text);
    const char *found = skip_space(plain);
    for (const char *value = found; *path && *path != ' ';) {
        bool is_index = *path == '[';
        size_t length = is_index ? 1 + strcspn(path + 1, ".[ ") : strcspn(path, ".[ ");
        const char *part = is_index ? find_element(value, strtoul(path + 1, NULL, 10))
                                    : find_member(value, path, length);
        if (!part)
            break;
        found = part;
        value = is_index ? part : skip_space(skip_space(step(part)) + 1);
        path += length;
        if (*path == '.')
            path++;
    }
    return error_at_line(err, text_line_at(plain, (size_t)(found - plain)));
}

/* ---- Reading */

static bool follows_comma(const char *text, const json_error_t *problem)
{
    if (problem->position < 2)
        return false;
    const char *before = text + problem->position - 2;
    while (before > text && skip_space(before) != before)
        before--;
    return *before == ',';
}

/* `token` is where jansson stopped. It is empty at the end of the text, and if it was long. */
static const char *likely_remedy(const char *text, const json_error_t *problem, const char *token)
{
    static const struct {
        const char *complaint;
        const char *remedy;
    } remedies[] = {
        { "duplicate object key", "keep one of the two, or join their lists" },
        { "near end of file", "the text ends too soon, so close every quote, bracket and brace" },
        { "end of file expected", "remove what follows the outermost closing bracket or brace" },
        { "'[' or '{' expected", "give an object in braces, or a file as file:///PATH" },
        { "unexpected newline", "close the quote on this line" },
        { "control character", "write a tab as \\t" },
        { "invalid escape", "write a backslash as \\\\" },
        { "':' expected", "put a colon between a key and its value" },
        { "string or '}' expected", "put each key in double quotes, and keep a shell from "
                                    "removing them" },
        { "' expected", "put a comma between items, and close brackets and braces in order" },
        { "invalid token", "put text in double quotes; true and false are in lower case" },
    };
    if (*token == '#' || *token == '/')
        return "JSON has no comments, and a path needs double quotes";
    if (*token == '\'' || text_starts_with(token, "\u201c"))
        return "strings are in plain double quotes";
    if ((*token == ']' || *token == '}') && follows_comma(text, problem))
        return "no comma follows the last item";
    for (size_t i = 0; i < COUNT_OF(remedies); i++) {
        if (strstr(problem->text, remedies[i].complaint))
            return remedies[i].remedy;
    }
    return "correct or remove what stands there";
}

/* Returns the length of the key that jansson stopped behind, if it is a plain name. Any other may
 * hold a secret. */
static int plain_key_length(const char *text, const char *end)
{
    const char *start = end;
    while (start > text && (isalnum((unsigned char)start[-1]) || start[-1] == '_'))
        start--;
    return start > text && start[-1] == '"' ? (int)(end - start) : 0;
}

json_t *json_config_load(const char *text, struct error *err)
{
    AUTO_FREE char *plain = clean_copy(text);
    json_error_t problem;
    json_t *json = json_loads(plain, JSON_REJECT_DUPLICATES | JSON_DECODE_INT_AS_REAL, &problem);
    if (json)
        return json;
    /* jansson goes on to quote the input, which may be a secret. */
    const char *quotation = strstr(problem.text, " near '");
    const char *token = quotation ? quotation + strlen(" near '") : "";
    int length = (int)(quotation ? (size_t)(quotation - problem.text) : strlen(problem.text));
    bool is_duplicate = json_error_code(&problem) == json_error_duplicate_key;
    const char *key_end = is_duplicate ? plain + problem.position - 1 : plain;
    int key_length = plain_key_length(plain, key_end);
    error_set(err, "not valid JSON at column %d: %.*s%s%.*s; %s", problem.column, length,
              problem.text, key_length ? " " : "", MIN(key_length, MAX_SHOWN), key_end - key_length,
              likely_remedy(plain, &problem, token));
    error_at_line(err, (unsigned)MAX(problem.line, 1));
    return NULL;
}

static const char *list_keys(const ProtobufCMessageDescriptor *type, struct buf *out)
{
    for (size_t i = 0; i < type->n_fields; i++) {
        buf_separate(out, ", ");
        buf_puts(out, type->fields[i].name);
    }
    return buf_text(out);
}

static int report_unknown(const ProtobufCMessageDescriptor *type, const char *path, const char *key,
                          struct error *err)
{
    struct suggestion suggestion = { .typed = key };
    AUTO_BUF struct buf known = { 0 };
    for (size_t i = 0; i < type->n_fields; i++)
        suggestion_consider(&suggestion, type->fields[i].name);
    if (suggestion.best)
        return error_set(err, "%s is unknown; did you mean %s?", path, suggestion.best);
    return error_set(err, "%s is unknown; remove it, or use one of: %s", path,
                     list_keys(type, &known));
}

static int check_enum(const ProtobufCEnumDescriptor *type, const char *path, const char *value,
                      struct error *err)
{
    if (protobuf_c_enum_descriptor_get_value_by_name(type, value))
        return 0;
    AUTO_BUF struct buf known = { 0 };
    for (size_t i = 0; i < type->n_values; i++) {
        buf_separate(&known, ", ");
        buf_puts(&known, type->values[i].name);
    }
    return error_set(err, "%s has the unknown value '%.80s'; use one of: %s", path, value,
                     buf_text(&known));
}

static int check_object(const ProtobufCMessageDescriptor *type, const json_t *object,
                        const char *path, struct error *err)
{
    AUTO_BUF struct buf known = { 0 };
    if (!object || json_is_null(object) || json_is_array(object))
        return 0;
    if (!json_is_object(object))
        return error_set(err, "%s must be an object in braces, whose keys are among: %s", path,
                         list_keys(type, &known));
    for (size_t i = 0; i < type->n_fields; i++) {
        const ProtobufCFieldDescriptor *field = &type->fields[i];
        if (field->label == PROTOBUF_C_LABEL_REQUIRED && !json_object_get(object, field->name))
            return error_set(err, "%s.%s is required; add it", path, field->name);
    }
    return 0;
}

/* Refuses the names that json_read_message would skip. `path` is that of `json`, and after a
 * failure that of the mistake. */
static int check_names(const ProtobufCFieldDescriptor *field, json_t *json, struct buf *path,
                       struct error *err)
{
    size_t mark = path->length;
    for (size_t i = 0; i < json_array_size(json); i++) {
        buf_printf(path, "[%zu]", i);
        if (check_names(field, json_array_get(json, i), path, err) < 0)
            return -1;
        buf_truncate(path, mark);
    }
    if (field->type == PROTOBUF_C_TYPE_ENUM && json_is_string(json))
        return check_enum(field->descriptor, path->data, json_string_value(json), err);
    if (field->type != PROTOBUF_C_TYPE_MESSAGE || json_is_map(field))
        return 0;
    for (void *at = json_object_iter(json); at; at = json_object_iter_next(json, at)) {
        const char *key = json_object_iter_key(at);
        buf_printf(path, ".%.80s", key);
        const ProtobufCFieldDescriptor *member =
            protobuf_c_message_descriptor_get_field_by_name(field->descriptor, key);
        if (!member)
            return report_unknown(field->descriptor, path->data, key, err);
        if (check_names(member, json_object_iter_value(at), path, err) < 0)
            return -1;
        buf_truncate(path, mark);
    }
    return check_object(field->descriptor, json, path->data, err);
}

/* Unknown names at the top level are allowed, since they may be remarks; but not if there is no
 * known one, since one of them is then misspelt. */
static int check_top(const ProtobufCMessageDescriptor *type, json_t *json, struct buf *path,
                     struct error *err)
{
    if (!json_is_object(json))
        return error_set(err, "expected an object, not a list; write {\"%s\": ...}",
                         type->fields[0].name);
    for (size_t i = 0; i < type->n_fields; i++) {
        if (json_object_get(json, type->fields[i].name))
            return 0;
    }
    const char *key = json_object_iter_key(json_object_iter(json));
    if (!key)
        return 0;
    buf_printf(path, "%.80s", key);
    return report_unknown(type, buf_text(path), key, err);
}

static int check_fields(const ProtobufCMessageDescriptor *type, const char *list, json_t *json,
                        struct buf *path, struct error *err)
{
    if (!list && check_top(type, json, path, err) < 0)
        return -1;
    for (size_t i = 0; i < type->n_fields; i++) {
        const ProtobufCFieldDescriptor *field = &type->fields[i];
        json_t *value = text_equal(field->name, list) ? json : json_object_get(json, field->name);
        buf_puts(path, field->name);
        if (check_names(field, value, path, err) < 0)
            return -1;
        buf_truncate(path, 0);
    }
    return 0;
}

void *json_config_read(const ProtobufCMessageDescriptor *type, const char *list, const char *text,
                       struct arena *arena, struct error *err)
{
    json_t *json = json_config_load(text, err);
    if (!json)
        return NULL;
    AUTO_FREE char *plain = clean_copy(text);
    AUTO_FREE char *whole = list ? xasprintf("{\"%s\":%s}", list, plain) : xstrdup(plain);
    AUTO_BUF struct buf path = { 0 };
    void *message = NULL;
    if (check_fields(type, list, json, &path, err) == 0) {
        buf_free(&path);
        message = json_read_with_path(type, whole, strlen(whole), &path, arena, err);
    }
    json_decref(json);
    if (!message)
        json_config_locate(whole, buf_text(&path), err);
    return message;
}

#include "master/core/query/list_filter.h"

#include <strings.h>

#include "common/base/text.h"

enum { MAX_CONDITIONS = 16, MAX_SEARCH_LENGTH = 255 };

static bool is_text(const ProtobufCFieldDescriptor *field)
{
    return field && (field->type == PROTOBUF_C_TYPE_STRING || field->type == PROTOBUF_C_TYPE_ENUM);
}

/* Finds the field by its name or the plural of that, so that `role` finds a framework's `roles`. */
static const ProtobufCFieldDescriptor *field_named(const ProtobufCMessageDescriptor *type,
                                                   const char *name)
{
    const ProtobufCFieldDescriptor *field =
        protobuf_c_message_descriptor_get_field_by_name(type, name);
    AUTO_FREE char *plural_name = field ? NULL : xasprintf("%ss", name);
    return field ? field : protobuf_c_message_descriptor_get_field_by_name(type, plural_name);
}

int list_filter_check(const ListRequest *list, const ProtobufCMessageDescriptor *type,
                      struct error *err)
{
    if (list->n_where > MAX_CONDITIONS || strlen(text_or(list->search, "")) > MAX_SEARCH_LENGTH)
        return error_set(err, "a list takes up to %d conditions, and a search of %d bytes",
                         MAX_CONDITIONS, MAX_SEARCH_LENGTH);
    for (size_t i = 0; i < list->n_where; i++) {
        if (!is_text(field_named(type, list->where[i]->field)))
            return error_set(err, "this list cannot be filtered by %.100s", list->where[i]->field);
    }
    return 0;
}

static const char *text_of(const ProtobufCMessage *view, const ProtobufCFieldDescriptor *field,
                           size_t index)
{
    const void *value = pb_value(view, field, index);
    return field->type == PROTOBUF_C_TYPE_ENUM
               ? pb_enum_name(field->descriptor, *(const int *)value)
               : text_or(*(const char *const *)value, "");
}

static bool condition_is_met(const ListRequestCondition *condition, const ProtobufCMessage *view)
{
    const ProtobufCFieldDescriptor *field = field_named(view->descriptor, condition->field);
    for (size_t i = 0; i < pb_count(view, field); i++) {
        const char *text = text_of(view, field, i);
        /* A person may leave out an enum's prefix: "running" matches TASK_RUNNING. */
        const char *brief = field->type == PROTOBUF_C_TYPE_ENUM ? strchr(text, '_') : NULL;
        if (strcasecmp(text, condition->value) == 0 ||
            (brief && strcasecmp(brief + 1, condition->value) == 0))
            return true;
    }
    return false;
}

static bool mentions(const ProtobufCMessage *view, const char *search)
{
    for (size_t i = 0; i < view->descriptor->n_fields; i++) {
        const ProtobufCFieldDescriptor *field = &view->descriptor->fields[i];
        for (size_t j = 0; is_text(field) && j < pb_count(view, field); j++) {
            if (strcasestr(text_of(view, field, j), search))
                return true;
        }
    }
    return false;
}

bool list_filter_passes(const ListRequest *list, const ProtobufCMessage *view)
{
    for (size_t i = 0; i < list->n_where; i++) {
        if (!condition_is_met(list->where[i], view))
            return false;
    }
    return !text_is_set(list->search) || mentions(view, list->search);
}

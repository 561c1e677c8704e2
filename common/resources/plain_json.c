#include "common/resources/plain_json.h"

#include "common/base/text.h"
#include "common/base/units.h"
#include "common/resources/convert.h"

static void write_member(struct buf *out, const char *name, const struct buf *value, bool is_number)
{
    if (is_number)
        json_raw(out, name, buf_text(value));
    else
        json_text(out, name, buf_text(value));
}

/* Writes each resource summed over its reservations. The four usual scalars are there even when
 * they are 0. */
static void write_resources(struct buf *out, struct resource_list list)
{
    static const char *const usual[] = { "cpus", "mem", "disk", "gpus" };
    AUTO_RESOURCES struct resources sum = { 0 };
    for (size_t i = 0; i < list.count; i++) {
        Resource plain = *list.items[i];
        plain.n_reservations = 0;
        plain.disk = NULL;
        plain.shared = NULL;
        AUTO_RESOURCES struct resources one = resources_of_message(&plain);
        resources_add(&sum, &one);
    }
    for (size_t i = 0; i < sum.count; i++) {
        AUTO_BUF struct buf value = { 0 };
        resource_format_value(&sum.items[i], &value);
        write_member(out, sum.items[i].kind->name, &value,
                     sum.items[i].kind->type == RESOURCE_SCALAR);
    }
    for (size_t i = 0; i < COUNT_OF(usual); i++) {
        if (!resources_amount(&sum, usual[i]))
            json_int64(out, usual[i], 0);
    }
}

/* A limit of 0 is not the same as none. */
static void write_limits(struct buf *out, struct resource_list list)
{
    for (size_t i = 0; i < list.count; i++) {
        AUTO_RESOURCES struct resources one = resources_of_message(list.items[i]);
        const char *name = list.items[i]->name;
        json_raw(out, name, format_milli(resources_amount(&one, name)).text);
    }
}

static void write_attribute(struct buf *out, const char *key, const Attribute *attribute)
{
    AUTO_BUF struct buf value = { 0 };
    attribute_format_value(attribute, &value);
    write_member(out, key, &value, attribute->type == VALUE_TYPE_SCALAR);
}

/* Returns the index of the first attribute of that name from `from` on, or the list's count. */
static size_t find_attribute(struct attribute_list list, const char *name, size_t from)
{
    while (from < list.count && !text_equal(list.items[from]->name, name))
        from++;
    return from;
}

/* An attribute that is given several times becomes a list, since JSON readers keep only one member
 * of a name. */
static void write_attributes(struct buf *out, struct attribute_list list)
{
    for (size_t i = 0; i < list.count; i++) {
        const char *name = list.items[i]->name;
        if (find_attribute(list, name, 0) < i)
            continue;
        if (find_attribute(list, name, i + 1) == list.count) {
            write_attribute(out, name, list.items[i]);
            continue;
        }
        json_raw(out, name, "[");
        for (size_t j = i; j < list.count; j = find_attribute(list, name, j + 1))
            write_attribute(out, NULL, list.items[j]);
        buf_putc(out, ']');
    }
}

static bool write_field(struct buf *out, const ProtobufCMessage *message,
                        const ProtobufCFieldDescriptor *field)
{
    if (field->descriptor != Resource_DESCRIPTOR && field->descriptor != Attribute_DESCRIPTOR)
        return false;
    size_t count = pb_count(message, field);
    void *items = count ? pb_value(message, field, 0) : NULL;
    buf_putc(out, '{');
    if (text_equal(field->name, "limits"))
        write_limits(out, (struct resource_list){ .items = items, .count = count });
    else if (field->descriptor == Resource_DESCRIPTOR)
        write_resources(out, (struct resource_list){ .items = items, .count = count });
    else
        write_attributes(out, (struct attribute_list){ .items = items, .count = count });
    buf_putc(out, '}');
    return true;
}

const struct json_style plain_json = { .keep_empty_lists = true, .write_field = write_field };

/* Converts resources and attributes to and from Mesos's messages and Mesos's text form:
 *
 *   cpus:8;mem(web):1024;ports:[1-9,20-29];tags:{a,b}        rack:a;level:2;slots:[1-4]
 *
 * Text becomes messages, and messages become a bag, so there is one set of rules. A list owns
 * nothing: its messages are in an arena, or in the message that it was taken from. */
#pragma once

#include "common/codec/pb.h"
#include "common/resources/resources.h"

struct resource_list {
    Resource **items;
    size_t count;
};

struct attribute_list {
    Attribute **items;
    size_t count;
};

/* These turn a repeated field into a list, and a list into a repeated field within MSG. */
#define RESOURCES_OF(message, field) \
    ((struct resource_list){ .items = (message)->field, .count = (message)->n_##field })
#define ATTRIBUTES_OF(message) \
    ((struct attribute_list){ .items = (message)->attributes, .count = (message)->n_attributes })
#define LIST(field, list) .field = (list).items, .n_##field = (list).count

/* Says which of Mesos's formats a reader understands. Zeroed, it is the oldest. */
struct resource_format {
    bool refined;                /* `reservations` in place of `role` */
    const char *allocation_role; /* NULL to leave out `allocation_info` */
};

/* Adds to `bag`, after checking. Either format is taken. */
int resources_from_list(struct resources *bag, struct resource_list list, struct error *err);
/* Works as resources_from_list, for what an agent declares: nothing in that may be dynamic. */
int resources_of_agent(struct resources *bag, struct resource_list list, struct error *err);
/* These take messages that have been checked before. The caller frees a returned bag. */
struct resources resources_of_list(struct resource_list list);
struct resources resources_of_message(const Resource *message);
void resources_add_message(struct resources *bag, const Resource *message);

#define REFINED ((struct resource_format){ .refined = true })
Resource *resource_to_message(const struct resource *resource, struct resource_format format,
                              struct arena *arena);
struct resource_list resources_to_list(const struct resources *bag, struct resource_format format,
                                       struct arena *arena);

ValueRanges *ranges_to_message(const struct ranges *ranges, struct arena *arena);
const char *resource_role(const Resource *message);  /* "*" if it is unreserved */
bool disk_is_mount(const ResourceDiskInfo *disk);    /* these two accept NULL */
const char *disk_root(const ResourceDiskInfo *disk); /* NULL for the agent's own disk */
/* These are for messages that have been checked, in the refined format. */
bool resource_is_reserved_dynamically(const Resource *message);
Resource *resource_without_volume(const Resource *message, struct arena *arena);
Resource *resource_origin(const Resource *message, struct arena *arena); /* as its agent has it */
char *volume_directory(const Resource *volume, const char *work_dir);    /* the caller frees it */

bool resource_text_is_json(const char *text);
/* Parses text or a JSON array. Entries of value 0 are kept. Those without a role get
 * `default_role`. */
int resource_list_parse(struct resource_list *list, const char *text, const char *default_role,
                        struct arena *arena, struct error *err);
int resources_parse(struct resources *bag, const char *text, struct error *err);
/* Checks `text` as an agent's --resources. An error has the line of the entry. */
int resources_check_declared(const char *text, struct error *err);
/* The caller frees each of these. */
char *resources_format(const struct resources *bag); /* the text form, with any details in brief */
char *resources_store(const struct resources *bag);  /* what resources_parse reads back */
char *resources_describe(const struct resources *bag); /* for a sentence: "2 cpus, 4G mem" */
void resource_format_value(const struct resource *resource, struct buf *out);

int attributes_parse(struct attribute_list *list, const char *text, struct arena *arena,
                     struct error *err);
int attributes_check(struct attribute_list list, struct error *err);
char *attributes_format(struct attribute_list list);
void attribute_format_value(const Attribute *attribute, struct buf *out);
/* Mesos reads "cuda:12.10" as the number 12.1. This returns `list`, which was parsed from `text`,
 * with each number that was typed in another form than it is printed in as that text. It keeps its
 * `scalar` too. Attributes that `text` lacks stay as they are. */
struct attribute_list attributes_as_typed(struct attribute_list list, const char *text,
                                          struct arena *arena);

#include "master/store/table_classes.h"

#include <assert.h>
#include <inttypes.h>

/* Never change the class of a table that was released: masters of two versions share one ZooKeeper
 * during an upgrade. */
const struct stored_table table_classes[] = {
    { MASTER_RECORD_ROW_AGENTS, TABLE_SHARED },
    { MASTER_RECORD_ROW_FRAMEWORKS, TABLE_SHARED },
    { MASTER_RECORD_ROW_TASKS, TABLE_LOCAL, .is_restored_when_elected = true },
    { MASTER_RECORD_ROW_TOKENS, TABLE_SHARED },
    { MASTER_RECORD_ROW_CERTIFICATES, TABLE_SHARED },
    { MASTER_RECORD_ROW_BLACKLIST, TABLE_SHARED },
    { MASTER_RECORD_ROW_PLANNED_WORK, TABLE_SHARED },
    { MASTER_RECORD_ROW_GONE_AGENTS, TABLE_SHARED },
    { MASTER_RECORD_ROW_ROLES, TABLE_SHARED },
    { MASTER_RECORD_ROW_RESERVATIONS, TABLE_SHARED },
    { MASTER_RECORD_ROW_VOLUMES, TABLE_SHARED },
    { MASTER_RECORD_ROW_OPERATIONS, TABLE_SHARED },
    { MASTER_RECORD_ROW_EVENTS, TABLE_SHARED, .is_expendable = true },
    { MASTER_RECORD_ROW_ZOOKEEPER, TABLE_LOCAL },
    { MASTER_RECORD_ROW_STAMPS, TABLE_LOCAL },
    { MASTER_RECORD_ROW_ROTATIONS, TABLE_SHARED },
};
const size_t table_classes_count = COUNT_OF(table_classes);

const struct stored_table *table_classes_find(MasterRecordRowCase row_case)
{
    for (size_t i = 0; i < table_classes_count; i++) {
        if (table_classes[i].row_case == row_case)
            return &table_classes[i];
    }
    return NULL;
}

bool table_classes_is_shared(const MasterRecord *record)
{
    const struct stored_table *table = table_classes_find(record->row_case);
    assert(table);
    return table->class == TABLE_SHARED;
}

static const ProtobufCFieldDescriptor *member_of(MasterRecordRowCase row_case)
{
    const ProtobufCFieldDescriptor *member =
        protobuf_c_message_descriptor_get_field(MasterRecord_DESCRIPTOR, row_case);
    assert(member);
    return member;
}

const char *table_classes_name(MasterRecordRowCase row_case)
{
    return member_of(row_case)->name;
}

char *table_classes_record_key(const MasterRecord *record)
{
    const ProtobufCFieldDescriptor *member = member_of(record->row_case);
    const ProtobufCMessage *row = *(void **)pb_value(&record->base, member, 0);
    const ProtobufCFieldDescriptor *first = &row->descriptor->fields[0];
    const void *key = pb_value(row, first, 0);
    if (first->type == PROTOBUF_C_TYPE_STRING)
        return xasprintf("%s/%s", member->name, *(const char *const *)key);
    assert(first->type == PROTOBUF_C_TYPE_INT64);
    return xasprintf("%s/%" PRId64, member->name, *(const int64_t *)key);
}

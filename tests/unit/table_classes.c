#include "master/store/table_classes.h"

#include "tests/unit/unit.h"

TEST(every_stored_table_has_one_row_and_a_usable_key)
{
    const ProtobufCMessageDescriptor *record = MasterRecord_DESCRIPTOR;
    size_t tables = 0;
    for (size_t i = 0; i < record->n_fields; i++) {
        const ProtobufCFieldDescriptor *member = &record->fields[i];
        if (!(member->flags & PROTOBUF_C_FIELD_FLAG_ONEOF))
            continue;
        tables++;
        const struct stored_table *table = table_classes_find((MasterRecordRowCase)member->id);
        ck_assert_msg(table, "the table %s has no row in master/store/table_classes.c",
                      member->name);
        if (table->class == TABLE_SHARED)
            REQUIRE(!table->is_restored_when_elected);
        else
            REQUIRE(table->class == TABLE_LOCAL && !table->is_expendable);

        const ProtobufCMessageDescriptor *row = member->descriptor;
        const ProtobufCFieldDescriptor *key = &row->fields[0];
        ck_assert_msg(
            key->label == PROTOBUF_C_LABEL_REQUIRED &&
                (key->type == PROTOBUF_C_TYPE_STRING || key->type == PROTOBUF_C_TYPE_INT64),
            "the first field of %s is not a required string or int64", row->short_name);
    }
    ck_assert_uint_eq(table_classes_count, tables);
}

/* Masters of other versions rely on these. */
static const struct {
    const char *record;
    const char *key;
    bool is_shared;
} released[] = {
    { "{'agents':{'id':'k'}}", "agents/k", true },
    { "{'frameworks':{'id':'k'}}", "frameworks/k", true },
    { "{'tasks':{'run_id':'k'}}", "tasks/k", false },
    { "{'tokens':{'digest':'k'}}", "tokens/k", true },
    { "{'certificates':{'serial':'k'}}", "certificates/k", true },
    { "{'blacklist':{'id':'k'}}", "blacklist/k", true },
    { "{'planned_work':{'hostname':'k'}}", "planned_work/k", true },
    { "{'gone_agents':{'id':'k'}}", "gone_agents/k", true },
    { "{'roles':{'name':'k'}}", "roles/k", true },
    { "{'reservations':{'agent_id':'k'}}", "reservations/k", true },
    { "{'volumes':{'id':'k'}}", "volumes/k", true },
    { "{'operations':{'id':'k'}}", "operations/k", true },
    { "{'events':{'id':7}}", "events/7", true },
    { "{'zookeeper':{'origin':'k'}}", "zookeeper/k", false },
    { "{'stamps':{'agent_id':'k'}}", "stamps/k", false },
    { "{'rotations':{'new_ca':'k'}}", "rotations/k", true },
};

TEST_ROWS(released_tables_keep_their_classes_and_keys, released)
{
    const MasterRecord *record = from_json(MasterRecord_DESCRIPTOR, released[_i].record);
    AUTO_FREE char *key = table_classes_record_key(record);
    ck_assert_str_eq(key, released[_i].key);
    ck_assert_int_eq(table_classes_is_shared(record), released[_i].is_shared);
}

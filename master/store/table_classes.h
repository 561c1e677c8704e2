/* The class of each table of master.db, and what else failover needs to know of it. A single master
 * keeps every table in its file. With several masters, the class says whether a table's rows go
 * through ZooKeeper. Every member of MasterRecord has one row in table_classes.c, and nothing else
 * decides a table's class. */
#pragma once

#include "common/codec/pb.h"

enum table_class {
    /* The rows stay in the file of the master that wrote them. A leader does not wait for them to
     * be written, and drops them while its disk fails. */
    TABLE_LOCAL = 1,
    /* A change is committed once ZooKeeper has it, and each master's file gets a copy. */
    TABLE_SHARED,
};

struct stored_table {
    MasterRecordRowCase row_case;
    enum table_class class;
    /* For a local table: a master that is elected restores the rows that its own file has. */
    bool is_restored_when_elected;
    /* For a shared table: a single master's file may join an election without --zk_import if it has
     * rows only of such tables. ZooKeeper's rows then replace them. */
    bool is_expendable;
};

extern const struct stored_table table_classes[];
extern const size_t table_classes_count;

/* Returns NULL for a table that this version does not have. */
const struct stored_table *table_classes_find(MasterRecordRowCase row_case);
/* These three take only tables that this version has. */
bool table_classes_is_shared(const MasterRecord *record);
const char *table_classes_name(MasterRecordRowCase row_case);
/* Returns "TABLE/KEY", which identifies a row among those of all tables. The key is the row's first
 * field, which is a string or an int64. The caller frees the result. */
char *table_classes_record_key(const MasterRecord *record);

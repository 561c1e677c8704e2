/* A table with aligned columns. Whatever goes into a cell is shown as text. */
#pragma once

#include "common/base/arena.h"
#include "common/resources/convert.h"

/* A zeroed struct is empty. */
struct table {
    struct arena arena;
    size_t columns;
    const char **cells;
    size_t count;
};

/* `headings` are separated by commas. */
void table_start(struct table *table, const char *headings);
/* Fills rows from left to right. An empty cell is shown as "-". */
void table_cell(struct table *table, const char *format, ...) PRINTF_LIKE(2, 3);
void table_resources_cell(struct table *table, struct resource_list list);
/* Prints the table to stdout, and frees it. */
void table_finish(struct table *table);

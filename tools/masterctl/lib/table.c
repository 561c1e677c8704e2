#include "tools/masterctl/lib/table.h"

#include <assert.h>
#include <locale.h>
#include <stdio.h>
#include <wchar.h>

#include "common/base/text.h"

enum { GAP = 2 };

void table_start(struct table *table, const char *headings)
{
    for (char *rest = arena_strdup(&table->arena, headings); rest; table->columns++)
        table_cell(table, "%s", strsep(&rest, ","));
}

void table_cell(struct table *table, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    AUTO_FREE char *text = xvasprintf(format, args);
    va_end(args);
    AUTO_BUF struct buf shown = { 0 };
    text_escape(&shown, text, strlen(text));
    ARENA_APPEND(&table->arena, table->cells, table->count,
                 arena_strdup(&table->arena, text_or(buf_text(&shown), "-")));
}

void table_resources_cell(struct table *table, struct resource_list list)
{
    AUTO_RESOURCES struct resources bag = resources_of_list(list);
    AUTO_FREE char *text = resources_describe(&bag);
    table_cell(table, "%s", bag.count ? text : "");
}

/* Returns the width in terminal columns. The text is valid UTF-8, since it has been escaped. */
static int width_of(const char *text)
{
    int width = 0;
    for (size_t at = 0, length = strlen(text); at < length;) {
        uint32_t code;
        at += utf8_decode(text + at, length - at, &code);
        width += abs(wcwidth((wchar_t)code));
    }
    return width;
}

void table_finish(struct table *table)
{
    assert(table->count % table->columns == 0);
    setlocale(LC_CTYPE, "C.UTF-8"); /* for wcwidth */
    AUTO_FREE int *widths = xcalloc(table->columns, sizeof(*widths));
    for (size_t i = 0; i < table->count; i++)
        widths[i % table->columns] = MAX(widths[i % table->columns], width_of(table->cells[i]));
    for (size_t i = 0; i < table->count; i++) {
        size_t column = i % table->columns;
        if (column == table->columns - 1)
            printf("%s\n", table->cells[i]);
        else
            printf("%s%*s", table->cells[i], widths[column] - width_of(table->cells[i]) + GAP, "");
    }
    arena_free(&table->arena);
}

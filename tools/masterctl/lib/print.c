#include "tools/masterctl/lib/print.h"

#include <stdio.h>

#include "common/base/system.h"
#include "common/base/text.h"
#include "common/resources/plain_json.h"

void print_line(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    AUTO_FREE char *text = xvasprintf(format, args);
    va_end(args);
    AUTO_BUF struct buf line = { 0 };
    text_escape(&line, text, strlen(text));
    puts(buf_text(&line));
}

void print_json(const struct views *views)
{
    fputs("[", stdout);
    for (size_t i = 0; i < views->count; i++) {
        AUTO_BUF struct buf object = { 0 };
        json_write_message(&object, views->items[i], &plain_json);
        printf("%s\n%s", i ? "," : "", object.data);
    }
    puts(views->count ? "\n]" : "]");
}

void print_json_object(const void *message)
{
    AUTO_BUF struct buf object = { 0 };
    json_write_message(&object, message, &plain_json);
    puts(object.data);
}

double wall_seconds(void)
{
    return (double)clock_now().wall_ms / SECOND_MS;
}

struct short_text format_moment(double seconds)
{
    return format_time((int64_t)(seconds * SECOND_MS));
}

struct short_text format_seconds(double seconds)
{
    return format_duration((int64_t)(seconds * SECOND_MS));
}

struct short_text format_amount(const struct resources *bag, const char *name)
{
    int64_t milli = resources_amount(bag, name);
    bool is_size = milli && (text_equal(name, "mem") || text_equal(name, "disk"));
    return is_size ? format_size((int64_t)((double)milli / 1000 * MIB)) : format_milli(milli);
}

#include "agent/runtime/packet.h"

#include <assert.h>
#include <inttypes.h>
#include <unistd.h>

static const char *const verb_names[] = {
    [VERB_START] = "start",         [VERB_WATCH] = "watch",     [VERB_KILL] = "kill",
    [VERB_RELEASE] = "release",     [VERB_RESIZE] = "resize",   [VERB_PROBE] = "probe",
    [VERB_BUSY] = "busy",           [VERB_STARTED] = "started", [VERB_ENDED] = "ended",
    [VERB_POSTPONED] = "postponed", [VERB_RESIZED] = "resized", [VERB_PROBED] = "probed",
    [VERB_FATAL] = "fatal",         [VERB_ACCOUNT] = "account",
};

static void end_string(struct buf *out)
{
    buf_putc(out, '\0');
    uint32_t size = (uint32_t)out->length;
    memcpy(out->data, &size, sizeof(size));
}

void packet_begin(struct buf *out, enum packet_verb verb, const char *run_id)
{
    assert(out->length == 0 && verb != VERB_UNKNOWN);
    buf_extend(out, sizeof(uint32_t));
    buf_add(out, verb_names[verb], strlen(verb_names[verb]) + 1);
    buf_puts(out, run_id);
    end_string(out);
}

static void add_entry(struct buf *out, const char *name, const char *value)
{
    assert(out->length > sizeof(uint32_t)); /* packet_begin was called */
    buf_puts(out, name);
    buf_putc(out, '=');
    buf_puts(out, value);
    end_string(out);
}

void packet_add_text(struct buf *out, struct text_key key, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    AUTO_FREE char *value = xvasprintf(format, args);
    va_end(args);
    add_entry(out, key.name, value);
}

void packet_add_item(struct buf *out, struct list_key key, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    AUTO_FREE char *value = xvasprintf(format, args);
    va_end(args);
    add_entry(out, key.name, value);
}

void packet_add_number(struct buf *out, struct number_key key, int64_t value)
{
    AUTO_FREE char *text = xasprintf("%" PRId64, value);
    add_entry(out, key.name, text);
}

void packet_add_flag(struct buf *out, struct flag_key key, bool value)
{
    add_entry(out, key.name, value ? "1" : "0");
}

size_t packet_size(const void *data, size_t length)
{
    uint32_t size = 0;
    if (length >= sizeof(size))
        memcpy(&size, data, sizeof(size));
    return size;
}

static const char *after(const char *text)
{
    return text + strlen(text) + 1;
}

static enum packet_verb verb_named(const char *name)
{
    for (size_t verb = VERB_UNKNOWN + 1; verb < COUNT_OF(verb_names); verb++) {
        if (strcmp(name, verb_names[verb]) == 0)
            return (enum packet_verb)verb;
    }
    return VERB_UNKNOWN;
}

struct packet packet_open(const void *data)
{
    const char *begin = data;
    const char *verb = begin + sizeof(uint32_t);
    return (struct packet){ .verb = verb_named(verb),
                            .run_id = after(verb),
                            .begin = begin,
                            .end = begin + packet_size(data, sizeof(uint32_t)) };
}

void packet_copy(struct buf *out, const struct packet *packet)
{
    assert(out->length == 0);
    buf_add(out, packet->begin, (size_t)(packet->end - packet->begin));
}

void packet_add_all(struct buf *out, const struct packet *packet)
{
    for (const char *entry = after(packet->run_id); entry < packet->end; entry = after(entry)) {
        buf_puts(out, entry);
        end_string(out);
    }
}

static bool read_exactly(int fd, struct buf *into, size_t length)
{
    char *space = buf_extend(into, length);
    for (size_t done = 0; done < length;) {
        ssize_t got = read(fd, space + done, length - done);
        if (got <= 0)
            return false;
        done += (size_t)got;
    }
    return true;
}

bool packet_read(int fd, struct buf *into)
{
    return read_exactly(fd, into, sizeof(uint32_t)) &&
           read_exactly(fd, into, packet_size(into->data, into->length) - into->length);
}

static const char *find_after(const struct packet *packet, const char *name, const char *previous)
{
    size_t length = strlen(name);
    for (const char *at = after(previous); at < packet->end; at = after(at)) {
        if (strncmp(at, name, length) == 0 && at[length] == '=')
            return at + length + 1;
    }
    return NULL;
}

static const char *find(const struct packet *packet, const char *name)
{
    return find_after(packet, name, packet->run_id);
}

static int64_t find_number(const struct packet *packet, const char *name)
{
    const char *value = find(packet, name);
    return value ? strtoll(value, NULL, 10) : 0;
}

const char *packet_text(const struct packet *packet, struct text_key key)
{
    const char *value = find(packet, key.name);
    return value ? value : "";
}

const char *packet_text_or_null(const struct packet *packet, struct text_key key)
{
    return find(packet, key.name);
}

int64_t packet_number(const struct packet *packet, struct number_key key)
{
    return find_number(packet, key.name);
}

bool packet_has_number(const struct packet *packet, struct number_key key)
{
    return find(packet, key.name) != NULL;
}

bool packet_flag(const struct packet *packet, struct flag_key key)
{
    return find_number(packet, key.name) != 0;
}

const char *packet_first(const struct packet *packet, struct list_key key)
{
    return find(packet, key.name);
}

const char *packet_next(const struct packet *packet, struct list_key key, const char *previous)
{
    return find_after(packet, key.name, previous);
}

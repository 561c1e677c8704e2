#include "agent/runtime/packet.h"

#include <unistd.h>

static void end_string(struct buf *out)
{
    buf_putc(out, '\0');
    uint32_t size = (uint32_t)out->length;
    memcpy(out->data, &size, sizeof(size));
}

void packet_begin(struct buf *out, const char *verb, const char *run_id)
{
    buf_extend(out, sizeof(uint32_t));
    buf_add(out, verb, strlen(verb) + 1);
    buf_puts(out, run_id);
    end_string(out);
}

void packet_add(struct buf *out, const char *key, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    AUTO_FREE char *value = xvasprintf(format, args);
    va_end(args);
    buf_puts(out, key);
    buf_putc(out, '=');
    buf_puts(out, value);
    end_string(out);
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

struct packet packet_open(const void *data)
{
    const char *verb = (const char *)data + sizeof(uint32_t);
    return (struct packet){ verb, after(verb),
                            (const char *)data + packet_size(data, sizeof(uint32_t)) };
}

void packet_copy(struct buf *out, const struct packet *packet)
{
    const char *begin = packet->verb - sizeof(uint32_t);
    buf_add(out, begin, (size_t)(packet->end - begin));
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

const char *packet_next(const struct packet *packet, const char *key, const char *previous)
{
    size_t length = strlen(key);
    for (const char *at = after(previous ? previous : packet->run_id); at < packet->end;
         at = after(at)) {
        if (strncmp(at, key, length) == 0 && at[length] == '=')
            return at + length + 1;
    }
    return NULL;
}

const char *packet_text(const struct packet *packet, const char *key)
{
    const char *value = packet_next(packet, key, NULL);
    return value ? value : "";
}

int64_t packet_number(const struct packet *packet, const char *key)
{
    return strtoll(packet_text(packet, key), NULL, 10);
}

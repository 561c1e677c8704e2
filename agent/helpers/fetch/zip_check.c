/* The offsets are those of PKWARE's APPNOTE.TXT, section 4.3. */
#include "agent/helpers/fetch/zip_check.h"

#include <errno.h>
#include <limits.h>
#include <sys/mman.h>
#include <sys/stat.h>
#define ZLIB_CONST
#include <zlib.h>

#include "agent/helpers/fetch/progress.h"

enum { LOCAL_SIZE = 30, CENTRAL_SIZE = 46, END_SIZE = 22, LOCATOR_SIZE = 20, END64_SIZE = 56 };
enum { STORED = 0, DEFLATED = 8, SIZES_FOLLOW_DATA = 1 << 3, MADE_ON_UNIX = 3, ZIP64_EXTRA = 1 };

struct zip {
    const uint8_t *data;
    uint64_t size;
    uint64_t start; /* a self-extracting file has a program before this */
};

struct entry {
    uint64_t central; /* where its record in the directory is */
    uint64_t size;
    uint64_t packed_size;
    uint64_t local; /* where its header is */
};

static bool contains(const struct zip *zip, uint64_t at, uint64_t length)
{
    return at <= zip->size && length <= zip->size - at;
}

/* Reads a little-endian number, which is 0 beyond the end. */
static uint64_t number(const struct zip *zip, uint64_t at, size_t width)
{
    uint64_t value = 0;
    for (size_t i = 0; contains(zip, at, width) && i < width; i++)
        value |= (uint64_t)zip->data[at + i] << (CHAR_BIT * i);
    return value;
}

static bool has_record(const struct zip *zip, uint64_t at, const char *signature, size_t size)
{
    return contains(zip, at, size) && memcmp(zip->data + at, signature, strlen(signature)) == 0;
}

/* Returns where the 64-bit numbers are among the extra fields at `at`, or 0. */
static uint64_t find_wide_numbers(const struct zip *zip, uint64_t at, uint64_t length)
{
    for (uint64_t end = at + length; at < end; at += 4 + number(zip, at + 2, 2)) {
        if (number(zip, at, 2) == ZIP64_EXTRA)
            return at + 4;
    }
    return 0;
}

static struct entry read_entry(const struct zip *zip, uint64_t at)
{
    struct entry entry = { .central = at,
                           .size = number(zip, at + 24, 4),
                           .packed_size = number(zip, at + 20, 4),
                           .local = number(zip, at + 42, 4) };
    uint64_t wide = find_wide_numbers(zip, at + CENTRAL_SIZE + number(zip, at + 28, 2),
                                      number(zip, at + 30, 2));
    uint64_t *const widened[] = { &entry.size, &entry.packed_size, &entry.local };
    for (size_t i = 0; wide && i < COUNT_OF(widened); i++) {
        if (*widened[i] == UINT32_MAX) {
            *widened[i] = number(zip, wide, 8);
            wide += 8;
        }
    }
    entry.local += zip->start;
    return entry;
}

/* Returns a size as the header before the data has it. `which` is 0 for the size, and 1 for the
 * packed size. */
static uint64_t local_size(const struct zip *zip, uint64_t local, uint64_t which)
{
    uint64_t size = number(zip, local + 22 - 4 * which, 4);
    uint64_t wide = find_wide_numbers(zip, local + LOCAL_SIZE + number(zip, local + 26, 2),
                                      number(zip, local + 28, 2));
    return size == UINT32_MAX && wide ? number(zip, wide + 8 * which, 8) : size;
}

static bool headers_agree(const struct zip *zip, const struct entry *entry)
{
    uint64_t name_length = number(zip, entry->central + 28, 2);
    if (!has_record(zip, entry->local, "PK\3\4", LOCAL_SIZE + name_length) ||
        number(zip, entry->local + 26, 2) != name_length ||
        memcmp(zip->data + entry->local + LOCAL_SIZE, zip->data + entry->central + CENTRAL_SIZE,
               name_length) != 0)
        return false;
    /* libarchive reads no data of an empty entry, and so would not see that the CRC is wrong. */
    if (!entry->size && number(zip, entry->central + 16, 4))
        return false;
    return local_size(zip, entry->local, 0) == entry->size ||
           (number(zip, entry->local + 6, 2) & SIZES_FOLLOW_DATA);
}

static bool link_is_whole(const struct zip *zip, const struct entry *entry)
{
    uint64_t method = number(zip, entry->central + 10, 2);
    uint64_t at = entry->local + LOCAL_SIZE + number(zip, entry->local + 26, 2) +
                  number(zip, entry->local + 28, 2);
    uint64_t packed_size = local_size(zip, entry->local, 1);
    uint8_t target[PATH_MAX];
    if (!contains(zip, at, entry->packed_size) || MAX(entry->size, entry->packed_size) > PATH_MAX ||
        method != number(zip, entry->local + 8, 2) ||
        (packed_size && packed_size != entry->packed_size))
        return false;
    uint64_t crc = number(zip, entry->central + 16, 4);
    if (method == STORED)
        return crc32(0, zip->data + at, (uInt)entry->packed_size) == crc;
    /* The other methods that libarchive takes for a link have checks of their own. */
    if (method != DEFLATED)
        return true;
    z_stream z = { .next_in = zip->data + at,
                   .avail_in = (uInt)entry->packed_size,
                   .next_out = target,
                   .avail_out = sizeof(target) };
    bool ended = inflateInit2(&z, -MAX_WBITS) == Z_OK && inflate(&z, Z_FINISH) == Z_STREAM_END;
    inflateEnd(&z);
    return ended && crc32(0, target, (uInt)z.total_out) == crc;
}

static int check_entry(const struct zip *zip, uint64_t at, struct error *err)
{
    struct entry entry = read_entry(zip, at);
    bool is_link = number(zip, at + 5, 1) == MADE_ON_UNIX && S_ISLNK(number(zip, at + 40, 2));
    if (!headers_agree(zip, &entry))
        error_set(err, "its header disagrees with the zip directory");
    else if (is_link && !link_is_whole(zip, &entry))
        error_set(err, "the link has a bad CRC");
    else
        return 0;
    return error_wrap(err, "the entry '%.*s'", (int)MIN(number(zip, at + 28, 2), 300),
                      (const char *)zip->data + at + CENTRAL_SIZE);
}

struct directory {
    uint64_t end;
    uint64_t count;
    uint64_t length;
    uint64_t offset;
    /* If not, libarchive would do without the directory, and lose links and permissions. */
    bool is_consistent;
};

static struct directory read_end64(const struct zip *zip, uint64_t at)
{
    struct directory directory = { .end = at,
                                   .count = number(zip, at + 32, 8),
                                   .length = number(zip, at + 40, 8),
                                   .offset = number(zip, at + 48, 8) };
    uint64_t locator = at + END64_SIZE;
    /* Windows counts the disks as 0, and has no links or permissions to lose. */
    bool is_from_unix = number(zip, at - directory.length + 5, 1) == MADE_ON_UNIX;
    directory.is_consistent =
        number(zip, at + 4, 8) == END64_SIZE - 12 && !number(zip, at + 16, 8) &&
        number(zip, at + 24, 8) == directory.count && !number(zip, locator + 4, 4) &&
        number(zip, locator + 8, 8) == directory.offset + directory.length &&
        (number(zip, locator + 16, 4) == 1 || !is_from_unix);
    return directory;
}

static struct directory find_directory(const struct zip *zip)
{
    uint64_t at = zip->size;
    while (at && !has_record(zip, at, "PK\5\6", END_SIZE))
        at--;
    if (has_record(zip, at - LOCATOR_SIZE, "PK\6\7", LOCATOR_SIZE) &&
        has_record(zip, at - LOCATOR_SIZE - END64_SIZE, "PK\6\6", END64_SIZE))
        return read_end64(zip, at - LOCATOR_SIZE - END64_SIZE);
    return (struct directory){ .end = at,
                               .count = number(zip, at + 10, 2),
                               .length = number(zip, at + 12, 4),
                               .offset = number(zip, at + 16, 4),
                               .is_consistent = has_record(zip, at, "PK\5\6", END_SIZE) &&
                                                !number(zip, at + 4, 4) &&
                                                number(zip, at + 8, 2) == number(zip, at + 10, 2) };
}

static int check_directory(struct zip *zip, struct error *err)
{
    struct directory directory = find_directory(zip);
    if (!directory.is_consistent)
        return error_set(err, "the zip file is truncated, or its end record is wrong");
    uint64_t end = directory.end;
    uint64_t count = directory.count;
    uint64_t at = end - directory.length;
    zip->start = at - directory.offset;
    for (; at < end && has_record(zip, at, "PK\1\2", CENTRAL_SIZE + number(zip, at + 28, 2));
         count--) {
        if (check_entry(zip, at, err) < 0)
            return -1;
        at += CENTRAL_SIZE + number(zip, at + 28, 2) + number(zip, at + 30, 2) +
              number(zip, at + 32, 2);
        progress_update((int64_t)at, 0);
    }
    /* Some writers keep only the low 16 bits of the count. */
    return at == end && !(uint16_t)count ? 0 : error_set(err, "the zip directory is incomplete");
}

int zip_check(int fd, struct error *err)
{
    struct stat status;
    void *data = fstat(fd, &status) < 0
                     ? MAP_FAILED
                     : mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (data == MAP_FAILED)
        return error_sys(err, errno, "read it");
    int result =
        check_directory(&(struct zip){ .data = data, .size = (uint64_t)status.st_size }, err);
    munmap(data, (size_t)status.st_size);
    return result < 0 ? error_wrap(err, "it is damaged") : 0;
}

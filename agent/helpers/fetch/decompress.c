#include "agent/helpers/fetch/decompress.h"

#include <archive.h>
#include <errno.h>
#include <unistd.h>
#define ZLIB_CONST
#include <zlib.h>

#include "common/base/text.h"
#include "common/base/units.h"
#include <assert.h>

enum { BLOCK_SIZE = 64 * KIB, GZIP_WINDOW = MAX_WBITS + 16 };

struct reader {
    /* Puts more into the block. Returns how much, 0 at the end, or -1 with `err` set. */
    ssize_t (*fill)(struct reader *reader, uint8_t *space, size_t size);
    struct reader *source; /* NULL for the file */
    int fd;
    z_stream gzip;
    bool between_members;
    struct archive *archive; /* for bzip2 and xz */

    int64_t total;
    ssize_t length; /* of the block; -1 after a failure */
    bool is_unread;
    bool has_ended;
    struct error err;
    uint8_t block[BLOCK_SIZE];
};

static ssize_t fill_from_file(struct reader *reader, uint8_t *space, size_t size)
{
    ssize_t got = pread(reader->fd, space, size, reader->total);
    return got < 0 ? error_sys(&reader->err, errno, "read it") : got;
}

/* libarchive does not check gzip's CRC, so zlib does this. Only zeros may follow the last member:
 * anything else could be a member whose header is damaged. */
static ssize_t fill_from_gzip(struct reader *reader, uint8_t *space, size_t size)
{
    z_stream *z = &reader->gzip;
    z->next_out = space;
    z->avail_out = (uInt)size;
    while (z->avail_out == size) {
        if (!z->avail_in) {
            const void *block = NULL;
            ssize_t got = decompress_next(reader->source, &block, &reader->err);
            if (got < 0 || (got == 0 && reader->between_members))
                return got;
            z->next_in = block;
            z->avail_in = (uInt)got;
        }
        if (reader->between_members && !*z->next_in) {
            z->next_in++;
            z->avail_in--;
            continue;
        }
        int result = inflate(z, Z_NO_FLUSH);
        if (result == Z_BUF_ERROR)
            return error_set(&reader->err, "it is damaged: the gzip stream is truncated");
        if (result != Z_OK && result != Z_STREAM_END)
            return error_set(&reader->err, "it is damaged: gzip: %s",
                             text_or(z->msg, zError(result)));
        reader->between_members = result == Z_STREAM_END;
        if (reader->between_members)
            inflateReset(z);
    }
    return (ssize_t)(size - z->avail_out);
}

static int fail_in_libarchive(struct reader *reader)
{
    return error_set(&reader->err, "it is damaged: %s",
                     text_or(archive_error_string(reader->archive), "it cannot be decompressed"));
}

static ssize_t fill_from_libarchive(struct reader *reader, uint8_t *space, size_t size)
{
    if (!reader->archive) {
        struct archive_entry *entry;
        reader->archive = archive_read_new();
        archive_read_support_filter_bzip2(reader->archive);
        archive_read_support_filter_xz(reader->archive);
        archive_read_support_format_raw(reader->archive);
        if (decompress_attach(reader->source, reader->archive) != ARCHIVE_OK ||
            archive_read_next_header(reader->archive, &entry) != ARCHIVE_OK)
            return fail_in_libarchive(reader);
    }
    ssize_t got = archive_read_data(reader->archive, space, size);
    return got < 0 ? fail_in_libarchive(reader) : got;
}

static void load_block(struct reader *reader)
{
    if (reader->is_unread || reader->length < 0)
        return;
    reader->is_unread = true;
    reader->length = 0;
    while (!reader->has_ended && reader->length < BLOCK_SIZE) {
        ssize_t got = reader->fill(reader, reader->block + reader->length,
                                   (size_t)(BLOCK_SIZE - reader->length));
        reader->has_ended = got <= 0;
        reader->length = got < 0 ? -1 : reader->length + got;
        reader->total += MAX(got, 0);
    }
}

ssize_t decompress_next(struct reader *reader, const void **block, struct error *err)
{
    load_block(reader);
    reader->is_unread = false;
    *block = reader->block;
    if (reader->length < 0)
        *err = reader->err;
    return reader->length;
}

enum compression decompress_detect(struct reader *reader)
{
    /* A tar file begins with a name, which may well begin with "BZh". */
    static const struct {
        enum compression compression;
        size_t offset;
        const char *magic;
    } signs[] = { { GZIP, 0, "\x1f\x8b" }, { BZIP2, 4, "1AY&SY" }, { XZ, 0, "\3757zXZ" } };
    load_block(reader);
    for (size_t i = 0; i < COUNT_OF(signs); i++) {
        size_t length = strlen(signs[i].magic);
        if (reader->length >= (ssize_t)(signs[i].offset + length) &&
            memcmp(reader->block + signs[i].offset, signs[i].magic, length) == 0)
            return signs[i].compression;
    }
    return UNCOMPRESSED;
}

struct reader *decompress_open(int fd)
{
    struct reader *reader = xcalloc(1, sizeof(*reader));
    reader->fill = fill_from_file;
    reader->fd = fd;
    return reader;
}

struct reader *decompress_add_layer(struct reader *source)
{
    struct reader *reader = xcalloc(1, sizeof(*reader));
    enum compression compression = decompress_detect(source);
    assert(compression != UNCOMPRESSED);
    bool is_gzip = compression == GZIP;
    reader->source = source;
    reader->fill = is_gzip ? fill_from_gzip : fill_from_libarchive;
    if (is_gzip && inflateInit2(&reader->gzip, GZIP_WINDOW) != Z_OK)
        abort(); /* out of memory */
    return reader;
}

void decompress_close(struct reader *reader)
{
    while (reader) {
        struct reader *source = reader->source;
        archive_read_free(reader->archive);
        inflateEnd(&reader->gzip);
        free(reader);
        reader = source;
    }
}

static la_ssize_t on_read(struct archive *archive, void *reader, const void **block)
{
    struct error err;
    ssize_t length = decompress_next(reader, block, &err);
    if (length < 0)
        archive_set_error(archive, EIO, "%s", err.text);
    return length;
}

int decompress_attach(struct reader *reader, struct archive *archive)
{
    return archive_read_open(archive, reader, NULL, on_read, NULL);
}

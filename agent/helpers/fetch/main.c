/* mezzo-fetch: brings a command's URIs into its sandbox. The shim's child runs it there, as the
 * task's user, so it can read and write only what that user can. See agent/runtime/report.h. */
#include <errno.h>
#include <fcntl.h>
#include <locale.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/helpers/fetch/cache.h"
#include "agent/helpers/fetch/files.h"
#include "agent/helpers/fetch/progress.h"
#include "agent/helpers/fetch/sources.h"
#include "agent/helpers/fetch/unpack.h"
#include "agent/runtime/packet.h"
#include "agent/runtime/report.h"
#include "common/base/log.h"
#include "common/base/map.h"
#include "common/base/text.h"
#include "common/model/uri.h"

struct item {
    const char *uri;
    const char *shown;
    const char *file;
    bool executable;
    bool is_unrecognised;      /* it was to be extracted, but no ending says how */
    const char *archive;       /* the name whose ending says how to unpack it; NULL if it is not */
    bool keeps_file;           /* false if only the archive's content is left in the sandbox */
    const struct cache *cache; /* NULL if it is not to be used */
};

static int unpack_item(const struct item *item, int fd, struct error *err)
{
    progress_begin("unpacking", item->shown);
    if (unpack(fd, item->archive, err) == 0)
        return 0;
    /* The source may be whole, or be mended, so the next task goes there. */
    if (item->cache)
        cache_forget(item->cache, item->uri);
    return error_wrap(err, "unpack %s", item->shown);
}

/* Returns as sources_read does. */
static int fill(const struct sources *sources, const struct item *item, struct cache_lookup *lookup,
                int out, struct error *err)
{
    if (item->cache && lookup->found >= 0)
        return files_copy(lookup->found, out, err);
    int result = sources_read(sources, item->uri, item->file, out, err);
    if (result == 0 && item->cache && cache_store(lookup, out, err) < 0)
        say("%s is not cached: %s", item->shown, err->text);
    cache_end(lookup);
    return result;
}

static void explain_copy(const struct item *item)
{
    bool has_query = strchr(item->file, '?') != NULL;
    say("%s is copied and not extracted, since %s; if it is an archive, give it an output_file "
        "(as=NAME) that ends in .tar, .tgz, .tar.gz, .tbz2, .tar.bz2, .txz, .tar.xz, .zip or .gz",
        item->shown, has_query ? "the query is part of its name" : "its name has no known ending");
}

static int fetch(const struct sources *sources, const struct item *item, struct error *err)
{
    progress_begin("fetching", item->shown);
    AUTO(cache_end)
    struct cache_lookup lookup =
        item->cache ? cache_begin(item->cache, item->uri) : (struct cache_lookup){ 0 };
    if (item->cache && lookup.found >= 0 && !item->keeps_file)
        return unpack_item(item, lookup.found, err);
    AUTO_CLOSE int out = files_create(item->file, err);
    int result = out < 0 ? -1 : fill(sources, item, &lookup, out, err);
    if (result < 0)
        return error_wrap(err, "fetch %s", item->shown);
    if (result == SOURCE_IS_DIRECTORY)
        return 0;
    if (item->executable && fchmod(out, 0755) < 0)
        return error_sys(err, errno, "make %s executable", item->shown);
    /* The archive is removed, so that the sandbox is the same whether or not the cache had it. */
    if (!item->keeps_file)
        unlink(item->file);
    if (item->is_unrecognised)
        explain_copy(item);
    return item->archive ? unpack_item(item, out, err) : 0;
}

/* Mesos knows an archive by the file's name, but with `cache` by the URI's. Where just one of the
 * two is an archive's, a task may count on the content or on the file, and so it gets both. */
static void plan_extraction(struct item *item, const char *how)
{
    const char *source = uri_last_part(item->uri);
    item->keeps_file = true;
    if (!strstr(how, FETCH_EXTRACT) || item->executable)
        return;
    if (unpack_is_archive(item->file)) {
        item->archive = item->file;
        item->keeps_file = !item->cache || !unpack_is_archive(source);
    } else if (strstr(how, FETCH_CACHE) && unpack_is_archive(source)) {
        item->archive = source;
    } else {
        item->is_unrecognised = true;
    }
}

static int fetch_all(const struct packet *start, struct error *err)
{
    struct sources sources = { .frameworks_home = packet_text(start, KEY_FRAMEWORKS_HOME),
                               .hadoop = packet_text(start, KEY_HADOOP) };
    struct cache cache = { .directory = FETCHER_CACHE_FD,
                           .size = packet_number(start, KEY_CACHE_SIZE),
                           .generation = packet_text(start, KEY_CACHE_GENERATION) };
    bool has_cache = cache.size && cache_is_usable(&cache);
    if (cache.size && !has_cache)
        say("nothing is cached: %s has no directory that is this user's alone",
            packet_text(start, KEY_CACHE));
    AUTO_ARENA struct arena arena = { 0 };
    AUTO(map_free) struct map fetched = { 0 };
    for (const char *uri = packet_first(start, KEY_URI); uri;
         uri = packet_next(start, KEY_URI, uri)) {
        AUTO_FREE char *shown = uri_for_display(uri);
        const char *how = packet_next(start, KEY_HOW, uri);
        struct item item = { .uri = uri_trim(uri),
                             .shown = shown,
                             .file = packet_next(start, KEY_FILE, uri),
                             .executable = strstr(how, FETCH_EXECUTABLE) != NULL,
                             .cache = has_cache && strstr(how, FETCH_CACHE) ? &cache : NULL };
        /* As in Mesos, an entry that repeats another is fetched once. */
        char *key = arena_printf(&arena, "%s:%zu:%s%s", how, strlen(uri), uri, item.file);
        if (map_get(&fetched, key))
            continue;
        map_put(&fetched, key, key);
        plan_extraction(&item, how);
        if (fetch(&sources, &item, err) < 0)
            return -1;
    }
    return 0;
}

static const void *map_packet(void)
{
    struct stat status;
    if (fcntl(REPORT_FD, F_SETFD, FD_CLOEXEC) < 0 || fstat(STDIN_FILENO, &status) < 0)
        return NULL;
    size_t size = (size_t)status.st_size;
    const void *data = mmap(NULL, size, PROT_READ, MAP_PRIVATE, STDIN_FILENO, 0);
    return data != MAP_FAILED && packet_size(data, size) == size ? data : NULL;
}

int main(void)
{
    const void *data = map_packet();
    if (!data) {
        say("this is started by mezzo-agent, and is of no use by itself");
        return EXIT_FAILURE;
    }
    fcntl(FETCHER_CACHE_FD, F_SETFD, FD_CLOEXEC);
    /* Without it, libarchive refuses names that are not ASCII. */
    setlocale(LC_CTYPE, "C.UTF-8");
    struct packet start = packet_open(data);
    struct error err;
    if (fetch_all(&start, &err) == 0)
        return EXIT_SUCCESS;
    /* Frameworks' users look for the cause in the sandbox, where Mesos's fetcher leaves it. */
    say("%s", err.text);
    progress_fail(&err);
    return EXIT_FAILURE;
}

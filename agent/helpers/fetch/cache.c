#include "agent/helpers/fetch/cache.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <openssl/sha.h>
#include <poll.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/helpers/fetch/files.h"
#include "agent/helpers/fetch/progress.h"
#include "common/base/arena.h"
#include "common/base/text.h"

enum { POLL_INTERVAL_MS = 20, LEAST_ENTRY_SIZE = 4096 };

/* Names that begin with a dot are not entries. */
static const char STORE_LOCK[] = ".store";
static const char INCOMING[] = ".incoming";

struct entry {
    const char *name;
    int64_t size;
    struct timespec used;
};

bool cache_is_usable(const struct cache *cache)
{
    struct stat status;
    return fstat(cache->directory, &status) == 0 && S_ISDIR(status.st_mode) &&
           status.st_uid == geteuid() && !(status.st_mode & (S_IWGRP | S_IWOTH));
}

/* The lock's holder touches the file as it makes progress, and that counts as this fetcher's
 * progress too. */
static int take_lock(const struct cache *cache, const char *name, bool *waited)
{
    int fd = openat(cache->directory, name, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    struct timespec touched = { 0 };
    while (fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK) {
        struct stat status;
        if (fstat(fd, &status) == 0 && memcmp(&status.st_mtim, &touched, sizeof(touched)) != 0) {
            touched = status.st_mtim;
            progress_wait();
        }
        *waited = true;
        poll(NULL, 0, POLL_INTERVAL_MS);
    }
    return fd;
}

static int open_entry(const struct cache_lookup *lookup)
{
    int fd = openat(lookup->cache->directory, lookup->name, O_RDONLY | O_CLOEXEC);
    if (fd >= 0)
        futimens(fd, NULL);
    return fd;
}

static char *entry_name(const struct cache *cache, const char *uri)
{
    unsigned char sum[SHA256_DIGEST_LENGTH];
    char digest[2 * sizeof(sum) + 1];
    SHA256((const unsigned char *)uri, strlen(uri), sum);
    text_hex(digest, sum, sizeof(sum));
    return xasprintf("%s-%s", cache->generation, digest);
}

void cache_forget(const struct cache *cache, const char *uri)
{
    AUTO_FREE char *name = entry_name(cache, uri);
    unlinkat(cache->directory, name, 0);
}

struct cache_lookup cache_begin(const struct cache *cache, const char *uri)
{
    struct cache_lookup lookup = { .cache = cache, .name = entry_name(cache, uri), .lock = -1 };
    lookup.found = open_entry(&lookup);
    if (lookup.found >= 0)
        return lookup;
    AUTO_FREE char *lock_name = xasprintf(".%s", lookup.name);
    bool waited = false;
    lookup.lock = take_lock(cache, lock_name, &waited);
    lookup.found = open_entry(&lookup);
    /* What the first fetcher could not store, the others are unlikely to, so they need not take
     * turns. */
    if (lookup.found >= 0 || waited)
        close_if_open(&lookup.lock);
    progress_share(lookup.lock);
    return lookup;
}

void cache_end(struct cache_lookup *lookup)
{
    if (!lookup->cache)
        return;
    AUTO_FREE char *lock_name = xasprintf(".%s", lookup->name);
    /* A new fetcher may then work beside one that was waiting, which costs only a download. */
    if (lookup->lock >= 0)
        unlinkat(lookup->cache->directory, lock_name, 0);
    progress_share(-1);
    close_if_open(&lookup->lock);
    close_if_open(&lookup->found);
    free(lookup->name);
    *lookup = (struct cache_lookup){ 0 };
}

static int newest_first(const void *a, const void *b)
{
    const struct timespec *x = &((const struct entry *)a)->used;
    const struct timespec *y = &((const struct entry *)b)->used;
    if (x->tv_sec != y->tv_sec)
        return x->tv_sec < y->tv_sec ? 1 : -1;
    if (x->tv_nsec != y->tv_nsec)
        return x->tv_nsec < y->tv_nsec ? 1 : -1;
    return 0;
}

/* Removes what earlier agent processes left, and lists the rest. */
static size_t list_entries(const struct cache *cache, struct entry **entries, struct arena *arena)
{
    size_t count = 0;
    int fd = openat(cache->directory, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *directory = fd < 0 ? NULL : fdopendir(fd);
    if (!directory)
        return 0;
    for (const struct dirent *item; (item = readdir(directory)) != NULL;) {
        const char *name = item->d_name;
        struct stat status;
        if (text_equal(name, STORE_LOCK) || fstatat(fd, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
            continue;
        bool is_entry = *name != '.';
        if (!text_starts_with(is_entry ? name : name + 1, cache->generation)) {
            unlinkat(fd, name, 0);
        } else if (is_entry) {
            struct entry entry = { .name = arena_strdup(arena, name),
                                   .size = status.st_size,
                                   .used = status.st_mtim };
            ARENA_APPEND(arena, *entries, count, entry);
        }
    }
    closedir(directory);
    return count;
}

/* A fetcher that is reading an entry keeps it through its descriptor. */
static void make_room(const struct cache *cache, int64_t wanted)
{
    AUTO_ARENA struct arena arena = { 0 };
    struct entry *entries = NULL;
    size_t count = list_entries(cache, &entries, &arena);
    if (count)
        qsort(entries, count, sizeof(*entries), newest_first);
    for (size_t i = 0; i < count; i++) {
        wanted += MAX(entries[i].size, (int64_t)LEAST_ENTRY_SIZE);
        if (wanted > cache->size)
            unlinkat(cache->directory, entries[i].name, 0);
    }
}

static int store(const struct cache_lookup *lookup, int fd, struct error *err)
{
    int directory = lookup->cache->directory;
    AUTO_CLOSE int copy =
        openat(directory, INCOMING, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (copy < 0)
        return error_sys(err, errno, "create a file");
    if (files_copy(fd, copy, err) == 0 &&
        renameat(directory, INCOMING, directory, lookup->name) == 0)
        return 0;
    unlinkat(directory, INCOMING, 0);
    return error_sys(err, errno, "store the copy");
}

int cache_store(const struct cache_lookup *lookup, int fd, struct error *err)
{
    struct stat status;
    if (fstat(fd, &status) < 0 || status.st_size > lookup->cache->size)
        return error_set(err, "it is larger than the agent's --fetcher_cache_size");
    AUTO_CLOSE int lock = take_lock(lookup->cache, STORE_LOCK, &(bool){ false });
    if (lock < 0)
        return error_sys(err, errno, "lock the cache");
    progress_share(lock);
    make_room(lookup->cache, status.st_size);
    int result = store(lookup, fd, err);
    progress_share(lookup->lock);
    return result;
}

#include "agent/helpers/container/images.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "agent/helpers/container/registry_auth.h"
#include "agent/runtime/image_store.h"
#include "agent/runtime/sandbox_tree.h"
#include "common/base/file.h"
#include "common/base/rng.h"
#include "common/base/text.h"
#include "common/base/units.h"

enum { LOCK_PAUSE_MS = 50, PAUSES_PER_NOTE = 5 };

struct store {
    const char *podman;
    const char *scratch;
    const char *path; /* images/UID, absolute */
    struct arena *arena;
};

static struct store store_of(const char *podman, const char *uid, struct arena *arena)
{
    AUTO_FREE char *here = getcwd(NULL, 0);
    const char *path = arena_printf(arena, "%s/%s/%s", text_or(here, "."), IMAGES_DIRECTORY, uid);
    return (struct store){ .podman = podman, .path = path, .arena = arena };
}

static const char *within(const struct store *store, const char *name)
{
    return arena_printf(store->arena, "%s/%s", store->path, name);
}

static int open_lock(const struct store *store, const char *name, struct error *err)
{
    int fd = open(within(store, name), O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    return fd < 0 ? error_sys(err, errno, "open %s", within(store, name)) : fd;
}

/* Podman refuses a long path for what it keeps only while the machine is up. */
static struct podman_call call_on(const struct store *store, const char *words)
{
    struct podman_call call = { .program = store->podman,
                                .scratch = store->scratch,
                                .hides_mounts = true };
    const char *volatile_path =
        arena_printf(&call.arena, "/run/mezzo-images/%016" PRIx64, hash_text(store->path, 0));
    podman_add(&call, "--root=%s/store", store->path);
    podman_add(&call, "--runroot=%s", volatile_path);
    podman_add(&call, "--tmpdir=%s/libpod", volatile_path);
    podman_add_words(&call, words);
    return call;
}

static json_t *look_in_own(const struct store *store, const char *name, struct error *err)
{
    AUTO_PODMAN struct podman_call call = call_on(store, "image inspect --");
    podman_add(&call, "%s", name);
    return podman_inspect(&call, err);
}

static json_t *look_in_system(const struct store *store, const char *name)
{
    struct error absent;
    AUTO_PODMAN struct podman_call call = { .program = store->podman, .scratch = store->scratch };
    podman_add_words(&call, "image inspect --");
    podman_add(&call, "%s", name);
    return podman_inspect(&call, &absent);
}

/* Completes the name as Docker does. Podman would try whatever registries the host's configuration
 * lists. */
static const char *full_name(const char *name, struct arena *arena)
{
    size_t first = strcspn(name, "/");
    if (name[first] && (strcspn(name, ".:") < first || text_starts_with(name, "localhost/")))
        return name;
    return arena_printf(arena, "docker.io/%s%s", name[first] ? "" : "library/", name);
}

/* ---- Pulling */

static void note_pull(const void *name, int64_t bytes)
{
    context_report_progress(true, "pulling the image %s (%s read)", (const char *)name,
                            format_size(bytes).text);
}

static int pull(const struct store *store, const char *name, const char *logins, struct error *err)
{
    AUTO_PODMAN struct podman_call call = call_on(store, "pull --quiet");
    const char *logins_path = arena_printf(store->arena, "%s/logins", store->scratch);
    AUTO_CLOSE int remains = open_lock(store, USES_DIRECTORY "/" REMAINS, err);
    if (remains < 0 || file_replace(logins_path, logins, 0600, err) < 0)
        return -1;
    call.is_pull = true;
    call.on_progress = note_pull;
    call.context = name;
    podman_add(&call, "--authfile=%s", logins_path);
    /* With the transport named, "dir:x" is an image and not a directory. */
    podman_add(&call, "docker://%s", name);
    context_report_progress(true, "pulling the image %s", name);
    int result = podman_run(&call, err);
    unlink(logins_path);
    return result;
}

/* The holder of the lock is watched for a stall by its own shim. */
static void wait_for_pull_lock(int lock, const char *name)
{
    for (int pauses = 0; flock(lock, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK; pauses++) {
        if (pauses % PAUSES_PER_NOTE == 0)
            context_report_progress(true, "waiting for another task's pull of the image %s", name);
        poll(NULL, 0, LOCK_PAUSE_MS);
    }
}

static bool ended_since(int lock, const struct timespec *since)
{
    struct stat status;
    if (fstat(lock, &status) < 0 || status.st_size == 0)
        return false;
    if (status.st_mtim.tv_sec != since->tv_sec)
        return status.st_mtim.tv_sec > since->tv_sec;
    return status.st_mtim.tv_nsec >= since->tv_nsec;
}

/* A pull that ended after this task began is this task's too, whether it failed or not. */
static int pull_once(struct container_context *context, const struct store *store, const char *name,
                     const struct timespec *began, struct error *err)
{
    const char *logins = registry_auth_gather(context, name, err);
    if (!logins)
        return -1;
    uint64_t key = hash_text(logins, hash_text(name, 0));
    AUTO_CLOSE int lock =
        open_lock(store, arena_printf(store->arena, PULLS_DIRECTORY "/%016" PRIx64, key), err);
    struct error outcome = { 0 };
    if (lock < 0)
        return -1;
    wait_for_pull_lock(lock, name);
    if (!ended_since(lock, began) || read(lock, &outcome, sizeof(outcome)) != sizeof(outcome)) {
        if (pull(store, name, logins, &outcome) == 0)
            outcome = (struct error){ 0 };
        if (pwrite(lock, &outcome, sizeof(outcome), 0) < 0)
            context_report_progress(
                true, "pulling the image %s, which other tasks will have to do again", name);
    }
    if (!*outcome.text)
        return 0;
    error_set(err, "pull the image %s: %s", name, outcome.text);
    return outcome.sys || strstr(outcome.text, "no space left") ? -1 : report_task_fault(err);
}

/* ---- Finding */

static int take(const struct store *store, struct image *image, json_t *facts, bool is_own,
                struct error *err)
{
    *image = (struct image){ .facts = facts, .id = podman_field(facts, "Id", NULL), .use = -1 };
    if (!*image->id || image->id[strspn(image->id, "0123456789abcdef")])
        return error_set(err, "podman gives the image no id");
    if (!is_own)
        return 0;
    image->store = within(store, "store");
    image->use = open_lock(store, arena_printf(store->arena, USES_DIRECTORY "/%s", image->id), err);
    if (image->use < 0)
        return -1;
    futimens(image->use, NULL);
    return flock(image->use, LOCK_SH) < 0 ? error_sys(err, errno, "lock the image") : 0;
}

int image_obtain(struct container_context *context, struct image *image, struct error *err)
{
    struct arena *arena = &context->arena;
    const char *given = packet_text(&context->start, KEY_IMAGE);
    const char *name = full_name(given, arena);
    struct store store = store_of(packet_text(&context->start, KEY_PODMAN),
                                  arena_printf(arena, "%u", context->user.uid), arena);
    store.scratch = context->directory;
    struct timespec began;
    clock_gettime(CLOCK_REALTIME_COARSE, &began);
    if (make_directories(IMAGES_DIRECTORY, 0700, err) < 0 ||
        make_directories(within(&store, USES_DIRECTORY), 0700, err) < 0 ||
        make_directories(within(&store, PULLS_DIRECTORY), 0700, err) < 0)
        return -1;
    AUTO_CLOSE int lock = open_lock(&store, "lock", err);
    if (lock < 0 || flock(lock, LOCK_SH) < 0)
        return error_sys(err, errno, "lock %s", store.path);
    bool is_forced = packet_flag(&context->start, KEY_FORCE_PULL);
    bool has_pulled = access(within(&store, "store"), F_OK) == 0;
    json_t *facts = !is_forced && has_pulled ? look_in_own(&store, name, err) : NULL;
    if (facts)
        return take(&store, image, facts, true, err);
    facts = is_forced ? NULL : look_in_system(&store, given);
    if (facts)
        return take(&store, image, facts, false, err);
    if (pull_once(context, &store, name, &began, err) < 0)
        return -1;
    facts = look_in_own(&store, name, err);
    return facts ? take(&store, image, facts, true, err)
                 : error_wrap(err, "find the image %s after pulling it", name);
}

/* Podman cannot name the layers that a failed pull has left, so they go with the last image. */
static int empty_if_unused(const struct store *store, struct error *err)
{
    static const atomic_bool never;
    AUTO_CLOSE int top = open(within(store, "store"), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    const char *remains = within(store, USES_DIRECTORY "/" REMAINS);
    DIR *uses = opendir(within(store, USES_DIRECTORY));
    bool is_used = !uses;
    for (const struct dirent *entry; uses && (entry = readdir(uses)) != NULL;)
        is_used |= *entry->d_name != '.' && !text_equal(entry->d_name, REMAINS);
    if (uses)
        closedir(uses);
    if (is_used)
        return 0;
    if (top >= 0 && sandbox_tree_empty_directory(top, NULL, &never) < 0)
        return error_sys(err, errno, "empty %s", within(store, "store"));
    unlink(remains);
    return 0;
}

int image_forget(const char *podman, const char *uid, const char *id, struct error *err)
{
    AUTO_ARENA struct arena arena = { 0 };
    struct store store = store_of(podman, uid, &arena);
    const char *use_name = arena_printf(&arena, USES_DIRECTORY "/%s", id);
    AUTO_CLOSE int lock = open_lock(&store, "lock", err);
    AUTO_CLOSE int use = lock < 0 ? -1 : open_lock(&store, use_name, err);
    if (use < 0)
        return -1;
    if (flock(lock, LOCK_EX | LOCK_NB) < 0 || flock(use, LOCK_EX | LOCK_NB) < 0)
        return 0;
    if (text_equal(id, REMAINS))
        return empty_if_unused(&store, err);
    AUTO_PODMAN struct podman_call call = call_on(&store, "rmi --force --no-prune --");
    podman_add(&call, "%s", id);
    if (podman_run(&call, err) < 0 && !strstr(err->text, "image not known"))
        return -1;
    unlink(within(&store, use_name));
    return 0;
}

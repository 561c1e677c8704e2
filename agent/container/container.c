#include "agent/container/container.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "agent/container/gpus.h"
#include "agent/init/news.h"
#include "agent/shim/cgroup.h"
#include "common/base/file.h"
#include "common/base/text.h"
#include "common/wire/container.h"

enum { REMOVAL_TRIES = 3, REMOVAL_PAUSE_MS = 500, OPEN_DIRECTORIES = 16 };

/* In containers/RUN, as links because those appear whole: the program, from when podman may know of
 * the container; and then its id and its runtime. */
#define PODMAN_LINK "podman"
#define ID_LINK "id"
#define RUNTIME_LINK "runtime"

int container_begin(struct job *job, struct error *err)
{
    job->directory = arena_printf(&job->arena, "%s/%s/%s", packet_text(&job->start, "work_dir"),
                                  CONTAINERS_DIRECTORY, job->start.run_id);
    /* Podman's --mount has no way to quote these. */
    if (strpbrk(job->directory, ",\""))
        return error_set(err, "podman cannot mount from %s, which holds a comma or a quote",
                         job->directory);
    return make_directories(CONTAINERS_DIRECTORY, 0700, err) < 0
               ? -1
               : make_directories(job->directory, 0700, err);
}

static struct podman_call call_for(const struct job *job, const struct image *image,
                                   const char *words)
{
    struct podman_call call = { packet_text(&job->start, "podman"), .must_finish = true };
    if (image->store)
        podman_add(&call, "--storage-opt=.imagestore=%s", image->store);
    podman_add_words(&call, words);
    return call;
}

static struct podman_call call_by_name(const struct job *job, const struct image *image,
                                       const char *words)
{
    struct podman_call call = call_for(job, image, words);
    podman_add(&call, CONTAINER_PREFIX "%s", job->start.run_id);
    return call;
}

static void add_user(struct podman_call *call, const struct job *job)
{
    const struct user_account *user = &job->user;
    podman_add(call, "--user=%u:%u", user->uid, user->gid);
    for (size_t i = 0; i < user->group_count; i++)
        podman_add(call, "--group-add=%u", user->groups[i]);
    podman_add(call, "--passwd-entry=%s:*:%u:%u::" CONTAINER_SANDBOX ":/bin/sh", user->name,
               user->uid, user->gid);
    podman_add_words(call, packet_number(&job->start, "privileged")
                               ? "--privileged"
                               : "--cap-drop=all --security-opt=no-new-privileges");
}

/* Those that a task on the host would have. Podman's own may be more than root can grant. */
static void add_resource_limits(struct podman_call *call, const struct job *job)
{
    struct rlimit files = { 0 };
    struct rlimit processes = { 0 };
    getrlimit(RLIMIT_NOFILE, &files);
    getrlimit(RLIMIT_NPROC, &processes);
    podman_add(call, "--ulimit=nofile=%" PRId64 ":%" PRId64,
               packet_number(&job->start, "open_files"), (int64_t)files.rlim_max);
    /* Podman lowers its own to this as it starts. */
    rlim_t most = MIN(processes.rlim_cur, (rlim_t)knob_number("/proc/sys/kernel", "pid_max", NULL));
    podman_add(call, "--ulimit=nproc=%" PRId64 ":%" PRId64, (int64_t)most, (int64_t)most);
}

static int create(struct job *job, const struct image *image, struct error *err)
{
    AUTO_FREE char *init = path_beside_program("mezzo-init");
    AUTO_PODMAN struct podman_call call = call_for(job, image, "create");
    add_user(&call, job);
    add_resource_limits(&call, job);
    gpus_add_options(&call, &job->start);
    bool shares_pids = false;
    for (const char *option = NULL;
         (option = packet_next(&job->start, "option", option)) != NULL;) {
        podman_add(&call, "%s", option);
        shares_pids |= text_starts_with(option, "--pid=");
    }
    /* Podman then insists on a cgroup of its own, which the container leaves before it starts. */
    podman_add(&call, "--cgroups=%s", shares_pids ? "no-conmon" : "disabled");
    /* The shim has the cgroup, the output and the checks. The image gets no say in the rest. */
    podman_add_words(&call, "--cgroupns=host --log-driver=none --no-healthcheck "
                            "--pull=never --image-volume=ignore --systemd=false --sdnotify=ignore "
                            "--http-proxy=false --security-opt=label=disable --stop-signal=TERM "
                            "--entrypoint=" INIT_PROGRAM);
    podman_add(&call, "--name=" CONTAINER_PREFIX "%s", job->start.run_id);
    podman_add(&call, "--mount=type=bind,ro=true,src=%s,dst=" INIT_PROGRAM, init);
    podman_add(&call, "--mount=type=bind,src=%s/socket,dst=" INIT_SOCKET, job->directory);
    podman_add(&call, "%s", image->id);
    return podman_run(&call, err);
}

/* Podman passes an image's annotations on to the runtime, which takes these as orders. */
static int check_annotations(const struct image *image, struct error *err)
{
    static const char *const orders[] = { "run.oci.",     "io.podman.annotations.", "org.systemd.",
                                          "module.wasm.", "io.kubernetes.cri",      "cdi.k8s.io/" };
    json_t *annotations = json_object_get(image->facts, "Annotations");
    for (void *at = json_object_iter(annotations); at;
         at = json_object_iter_next(annotations, at)) {
        for (size_t i = 0; i < COUNT_OF(orders); i++) {
            if (!text_starts_with(json_object_iter_key(at), orders[i]))
                continue;
            error_set(err, "the image has the annotation '%.200s', which would steer the runtime",
                      json_object_iter_key(at));
            return own_fault(err);
        }
    }
    return 0;
}

static int lock_run(const char *directory)
{
    int lock = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (lock >= 0 && flock(lock, LOCK_EX) < 0)
        close_if_open(&lock);
    return lock;
}

int container_make(struct job *job, const struct image *image, struct container *container,
                   struct error *err)
{
    AUTO_CLOSE int lock = lock_run(job->directory);
    AUTO_PODMAN struct podman_call init = call_by_name(job, image, "init");
    AUTO_PODMAN struct podman_call inspect = call_by_name(job, image, "container inspect");
    if (check_annotations(image, err) < 0)
        return -1;
    if (lock < 0 || symlinkat(packet_text(&job->start, "podman"), lock, PODMAN_LINK) < 0)
        return error_sys(err, errno, "write to %s", job->directory);
    job_note(false, "making its container");
    if (create(job, image, err) < 0 || podman_run(&init, err) < 0)
        return error_wrap(err, "make its container");
    container->facts = podman_inspect(&inspect, err);
    if (!container->facts)
        return error_wrap(err, "inspect its container");
    if (symlinkat(inspected_text(container->facts, "Id", NULL), lock, ID_LINK) < 0 ||
        symlinkat(inspected_text(container->facts, "OCIRuntime", NULL), lock, RUNTIME_LINK) < 0)
        return error_sys(err, errno, "write to %s", job->directory);
    container->init = (pid_t)json_integer_value(
        json_object_get(json_object_get(container->facts, "State"), "Pid"));
    container->init_fd = (int)syscall(SYS_pidfd_open, container->init, 0);
    return container->init_fd < 0 ? error_sys(err, errno, "find its container's first process") : 0;
}

int container_start(struct job *job, const struct image *image, struct error *err)
{
    AUTO_CLOSE int lock = lock_run(job->directory);
    AUTO_PODMAN struct podman_call start = call_by_name(job, image, "start");
    job_note(false, "starting its container");
    return lock < 0                      ? error_sys(err, errno, "lock %s", job->directory)
           : podman_run(&start, err) < 0 ? error_wrap(err, "start its container")
                                         : 0;
}

const char *container_address(const struct container *container)
{
    json_t *networks =
        json_object_get(json_object_get(container->facts, "NetworkSettings"), "Networks");
    const json_t *first = json_object_iter_value(json_object_iter(networks));
    return inspected_text(first, "IPAddress", NULL);
}

/* ---- Removing */

static int remove_from_podman(const char *podman, const char *run_id, struct error *err)
{
    AUTO_PODMAN struct podman_call call = { podman, .must_finish = true };
    podman_add_words(&call, "rm --force --time=0 --ignore --volumes");
    podman_add(&call, CONTAINER_PREFIX "%s", run_id);
    return podman_run(&call, err);
}

/* Podman leaves the runtime's own record if its monitor has died. Usually there is none. */
static void remove_from_runtime(int directory)
{
    char runtime[PATH_MAX] = "";
    char id[NAME_MAX] = "";
    struct error usual;
    if (readlinkat(directory, RUNTIME_LINK, runtime, sizeof(runtime) - 1) <= 0 ||
        readlinkat(directory, ID_LINK, id, sizeof(id) - 1) <= 0)
        return;
    AUTO_PODMAN struct podman_call call = { runtime, .must_finish = true };
    podman_add_words(&call, "delete --force");
    podman_add(&call, "%s", id);
    podman_run(&call, &usual);
}

static int remove_entry(const char *path, const struct stat *status UNUSED, int kind UNUSED,
                        struct FTW *walk UNUSED)
{
    return remove(path);
}

int container_remove(const char *run_id, struct error *err)
{
    AUTO_FREE char *directory = xasprintf("%s/%s", CONTAINERS_DIRECTORY, run_id);
    AUTO_CLOSE int lock = lock_run(directory);
    char podman[PATH_MAX] = "";
    if (lock < 0)
        return errno == ENOENT ? 0 : error_sys(err, errno, "lock %s", directory);
    bool was_made = readlinkat(lock, PODMAN_LINK, podman, sizeof(podman) - 1) > 0;
    for (int tries = 1; was_made && remove_from_podman(podman, run_id, err) < 0; tries++) {
        if (tries == REMOVAL_TRIES)
            return -1;
        poll(NULL, 0, REMOVAL_PAUSE_MS);
    }
    remove_from_runtime(lock);
    return nftw(directory, remove_entry, OPEN_DIRECTORIES, FTW_DEPTH | FTW_PHYS | FTW_MOUNT) < 0 &&
                   errno != ENOENT
               ? error_sys(err, errno, "remove %s", directory)
               : 0;
}

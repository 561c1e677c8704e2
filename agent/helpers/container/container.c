#include "agent/helpers/container/container.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "agent/helpers/container/gpus.h"
#include "agent/helpers/container/loans.h"
#include "agent/helpers/container/privileges.h"
#include "agent/runtime/init_protocol.h"
#include "agent/runtime/kernel_file.h"
#include "agent/runtime/sandbox_tree.h"
#include "common/base/file.h"
#include "common/base/text.h"
#include "common/model/container_info.h"

enum { REMOVAL_TRIES = 3, REMOVAL_PAUSE_MS = 500 };

/* These entries of containers/RUN are links, because a link appears whole. The first names the
 * podman program, from when podman may know of the container. The others then give its id and its
 * runtime. */
#define PODMAN_LINK "podman"
#define ID_LINK "id"
#define RUNTIME_LINK "runtime"

int container_begin(struct container_context *context, struct error *err)
{
    context->directory =
        arena_printf(&context->arena, "%s/%s/%s", packet_text(&context->start, KEY_WORK_DIR),
                     CONTAINERS_DIRECTORY, context->start.run_id);
    /* Podman's --mount has no way to quote these. */
    if (strpbrk(context->directory, ",\""))
        return error_set(err, "podman cannot mount from %s, which holds a comma or a quote",
                         context->directory);
    if (make_directories(CONTAINERS_DIRECTORY, 0700, err) < 0)
        return -1;
    return make_directories(context->directory, 0700, err);
}

static struct podman_call call_for(const struct container_context *context,
                                   const struct image *image, const char *words)
{
    struct podman_call call = { .program = packet_text(&context->start, KEY_PODMAN),
                                .must_finish = true };
    if (image->store)
        podman_add(&call, "--storage-opt=.imagestore=%s", image->store);
    /* Each of the image's files is to get another owner, which would otherwise copy its data. */
    if (context->identity == AS_NAMESPACE_ROOT &&
        text_equal(podman_field(image->facts, "GraphDriver", "Name"), "overlay"))
        podman_add(&call, "--storage-opt=overlay.mountopt=nodev,metacopy=on");
    /* This directory has no hooks. An image's variables and annotations would trigger them, and
     * NVIDIA's hook adds any GPU. */
    podman_add(&call, "--hooks-dir=%s", context->directory);
    podman_add_words(&call, words);
    return call;
}

static struct podman_call call_by_name(const struct container_context *context,
                                       const struct image *image, const char *words)
{
    struct podman_call call = call_for(context, image, words);
    podman_add(&call, CONTAINER_PREFIX "%s", context->start.run_id);
    return call;
}

/* A container gets the limits that a task on the host would have. Podman's own may be more than
 * root can grant. */
static void add_resource_limits(struct podman_call *call, const struct container_context *context)
{
    struct rlimit files = { 0 };
    struct rlimit processes = { 0 };
    getrlimit(RLIMIT_NOFILE, &files);
    getrlimit(RLIMIT_NPROC, &processes);
    podman_add(call, "--ulimit=nofile=%" PRId64 ":%" PRId64,
               packet_number(&context->start, KEY_OPEN_FILES), (int64_t)files.rlim_max);
    /* Podman lowers its own limit to pid_max as it starts. */
    rlim_t most = (rlim_t)kernel_file_number("/proc/sys/kernel", "pid_max", NULL);
    podman_add(call, "--ulimit=nproc=%" PRId64 ":%" PRId64, (int64_t)MIN(processes.rlim_cur, most),
               (int64_t)MIN(processes.rlim_max, most));
}

static int create(struct container_context *context, const struct image *image,
                  enum gpu_driver_source gpu_driver, struct error *err)
{
    AUTO_FREE char *init = path_beside_program("mezzo-init");
    AUTO_PODMAN struct podman_call call = call_for(context, image, "create");
    privileges_add_options(&call, context);
    add_resource_limits(&call, context);
    gpus_add_options(&call, &context->start, gpu_driver);
    bool shares_pids = false;
    for (const char *option = packet_first(&context->start, KEY_OPTION); option;
         option = packet_next(&context->start, KEY_OPTION, option)) {
        podman_add(&call, "%s", option);
        shares_pids |= text_starts_with(option, "--pid=");
    }
    /* With shared pids podman insists on a cgroup of its own, which the container leaves before it
     * starts. */
    podman_add(&call, "--cgroups=%s", shares_pids ? "no-conmon" : "disabled");
    /* The shim has the cgroup, the output and the checks. The image gets no say in the rest. */
    podman_add_words(&call, "--cgroupns=host --log-driver=none --no-healthcheck "
                            "--pull=never --image-volume=ignore --systemd=false --sdnotify=ignore "
                            "--http-proxy=false --security-opt=label=disable --stop-signal=TERM "
                            "--entrypoint=" INIT_PROGRAM);
    podman_add(&call, "--name=" CONTAINER_PREFIX "%s", context->start.run_id);
    podman_add(&call, "--mount=type=bind,ro=true,src=%s,dst=" INIT_PROGRAM, init);
    podman_add(&call, "--mount=type=bind,src=%s/socket,dst=" INIT_SOCKET, context->directory);
    podman_add(&call, "%s", image->id);
    return podman_run(&call, err);
}

static int lock_run(const char *directory)
{
    int lock = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (lock >= 0 && flock(lock, LOCK_EX) < 0)
        close_if_open(&lock);
    return lock;
}

/* Podman has one exit status for every failure, so its words must tell whose fault it is. */
static int classify_failure(struct error *err, const char *step)
{
    static const char *const task_faults[] = { "workdir", "environment variable", "unknown flag",
                                               "unable to find user", "unable to find group" };
    error_wrap(err, "%s", step);
    for (size_t i = 0; i < COUNT_OF(task_faults); i++) {
        if (strcasestr(err->text, task_faults[i]))
            return report_task_fault(err);
    }
    return -1;
}

static int remove_from_podman(const char *podman, const char *run_id, struct error *err);

static int create_and_init(struct container_context *context, const struct image *image,
                           enum gpu_driver_source gpu_driver, struct error *err)
{
    const struct packet *start = &context->start;
    AUTO_PODMAN struct podman_call init = call_by_name(context, image, "init");
    if (create(context, image, gpu_driver, err) == 0 && podman_run(&init, err) == 0)
        return 0;
    if (!gpus_choose_other_driver(start, &gpu_driver, err) ||
        remove_from_podman(packet_text(start, KEY_PODMAN), start->run_id, err) < 0)
        return -1;
    return create_and_init(context, image, gpu_driver, err);
}

int container_make(struct container_context *context, const struct image *image,
                   struct container *container, struct error *err)
{
    enum gpu_driver_source gpu_driver;
    if (gpus_choose_driver(&context->start, &gpu_driver, err) < 0)
        return -1;
    AUTO_CLOSE int lock = lock_run(context->directory);
    AUTO_PODMAN struct podman_call inspect = call_by_name(context, image, "container inspect");
    if (lock < 0 || symlinkat(packet_text(&context->start, KEY_PODMAN), lock, PODMAN_LINK) < 0)
        return error_sys(err, errno, "write to %s", context->directory);
    context_report_progress(false, "making its container");
    if (create_and_init(context, image, gpu_driver, err) < 0)
        return classify_failure(err, "make its container");
    container->facts = podman_inspect(&inspect, err);
    if (!container->facts)
        return error_wrap(err, "inspect its container");
    if (symlinkat(podman_field(container->facts, "Id", NULL), lock, ID_LINK) < 0 ||
        symlinkat(podman_field(container->facts, "OCIRuntime", NULL), lock, RUNTIME_LINK) < 0)
        return error_sys(err, errno, "write to %s", context->directory);
    container->init = (pid_t)json_integer_value(
        json_object_get(json_object_get(container->facts, "State"), "Pid"));
    container->init_fd = (int)syscall(SYS_pidfd_open, container->init, 0);
    return container->init_fd < 0 ? error_sys(err, errno, "find its container's first process") : 0;
}

int container_start(struct container_context *context, const struct image *image, struct error *err)
{
    AUTO_CLOSE int lock = lock_run(context->directory);
    AUTO_PODMAN struct podman_call start = call_by_name(context, image, "start");
    context_report_progress(false, "starting its container");
    if (lock < 0)
        return error_sys(err, errno, "lock %s", context->directory);
    return podman_run(&start, err) < 0 ? error_wrap(err, "start its container") : 0;
}

const char *container_address(const struct container *container)
{
    json_t *networks =
        json_object_get(json_object_get(container->facts, "NetworkSettings"), "Networks");
    const json_t *first = json_object_iter_value(json_object_iter(networks));
    return podman_field(first, "IPAddress", NULL);
}

/* ---- Removing */

static int remove_from_podman(const char *podman, const char *run_id, struct error *err)
{
    AUTO_PODMAN struct podman_call call = { .program = podman, .must_finish = true };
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
    AUTO_PODMAN struct podman_call call = { .program = runtime, .must_finish = true };
    podman_add_words(&call, "delete --force");
    podman_add(&call, "%s", id);
    podman_run(&call, &usual);
}

int container_remove(const char *run_id, struct error *err)
{
    static const atomic_bool never;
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
    if (loans_end(lock, run_id, err) < 0)
        return -1;
    if (sandbox_tree_empty_directory(lock, NULL, &never) < 0 ||
        (rmdir(directory) < 0 && errno != ENOENT))
        return error_sys(err, errno, "remove %s", directory);
    return 0;
}

#include "agent/helpers/shim/cgroup_devices.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/bpf.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "agent/runtime/kernel_file.h"
#include "common/base/arena.h"
#include "common/base/text.h"

enum { RESULT = BPF_REG_0, CONTEXT = BPF_REG_1, TYPE, MAJOR, MINOR };

struct program {
    struct arena arena;
    struct bpf_insn *steps;
    size_t count;
};

static void emit(struct program *program, struct bpf_insn step)
{
    ARENA_APPEND(&program->arena, program->steps, program->count, step);
}

#define LOAD(to, member)                                   \
    ((struct bpf_insn){ .code = BPF_LDX | BPF_MEM | BPF_W, \
                        .dst_reg = (to),                   \
                        .src_reg = CONTEXT,                \
                        .off = offsetof(struct bpf_cgroup_dev_ctx, member) })
#define SKIP_UNLESS(from, value, steps) \
    ((struct bpf_insn){                 \
        .code = BPF_JMP | BPF_JNE | BPF_K, .dst_reg = (from), .off = (steps), .imm = (value) })

static void emit_return(struct program *program, bool allowed)
{
    emit(program, (struct bpf_insn){
                      .code = BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = RESULT, .imm = allowed });
    emit(program, (struct bpf_insn){ .code = BPF_JMP | BPF_EXIT });
}

/* Version 2 of cgroups has no file for device rules: it runs a BPF program at each open. */
static void compile(struct program *program, const struct packet *limits)
{
    emit(program, LOAD(TYPE, access_type));
    emit(program, (struct bpf_insn){
                      .code = BPF_ALU | BPF_AND | BPF_K, .dst_reg = TYPE, .imm = UINT16_MAX });
    emit(program, LOAD(MAJOR, major));
    emit(program, LOAD(MINOR, minor));
    for (const char *device = packet_first(limits, KEY_DENY); device;
         device = packet_next(limits, KEY_DENY, device)) {
        char *colon;
        int major = (int)strtol(device, &colon, 10);
        emit(program, SKIP_UNLESS(TYPE, BPF_DEVCG_DEV_CHAR, 4));
        emit(program, SKIP_UNLESS(MAJOR, major, 3));
        emit(program, SKIP_UNLESS(MINOR, (int)strtol(colon + 1, NULL, 10), 2));
        emit_return(program, false);
    }
    emit_return(program, true);
}

/* This replaces the program that the cgroup had. */
static int attach_program(const char *path, const struct packet *limits)
{
    struct program program = { 0 };
    compile(&program, limits);
    union bpf_attr request;
    memset(&request, 0, sizeof(request));
    request.prog_type = BPF_PROG_TYPE_CGROUP_DEVICE;
    request.insn_cnt = (uint32_t)program.count;
    request.insns = (uintptr_t)program.steps;
    request.license = (uintptr_t) "";
    AUTO_CLOSE int loaded = (int)syscall(SYS_bpf, BPF_PROG_LOAD, &request, sizeof(request));
    arena_free(&program.arena);
    AUTO_CLOSE int directory = loaded < 0 ? -1 : open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (directory < 0)
        return -1;
    memset(&request, 0, sizeof(request));
    request.target_fd = (uint32_t)directory;
    request.attach_bpf_fd = (uint32_t)loaded;
    request.attach_type = BPF_CGROUP_DEVICE;
    return (int)syscall(SYS_bpf, BPF_PROG_ATTACH, &request, sizeof(request));
}

static int write_rules(const char *path, const char *file, const struct packet *limits,
                       struct list_key key)
{
    for (const char *device = packet_first(limits, key); device;
         device = packet_next(limits, key, device)) {
        if (kernel_file_write(path, file, "c %s rwm", device) < 0)
            return -1;
    }
    return 0;
}

int cgroup_devices_set(const struct cgroup *cgroup, const struct packet *limits, struct error *err)
{
    const char *path = cgroup_path(cgroup, DEVICES);
    if (!path || !(packet_first(limits, KEY_DENY) || packet_first(limits, KEY_ALLOW)))
        return 0;
    bool failed;
    if (cgroup->paths[UNIFIED])
        failed = attach_program(path, limits) < 0;
    else
        failed = write_rules(path, "devices.deny", limits, KEY_DENY) < 0 ||
                 write_rules(path, "devices.allow", limits, KEY_ALLOW) < 0;
    return failed ? error_sys(err, errno, "keep other tasks' GPUs from the cgroup %s", path) : 0;
}

/* ---- Devices that were opened while that was allowed */

/* It asks no file system's server, which might never answer. */
static bool is_foreign(int directory, const char *name, const struct packet *limits)
{
    struct statx status;
    if (statx(directory, name, AT_STATX_DONT_SYNC, STATX_TYPE, &status) < 0 ||
        !S_ISCHR(status.stx_mode))
        return false;
    AUTO_FREE char *opened = xasprintf("%u:%u", status.stx_rdev_major, status.stx_rdev_minor);
    for (const char *device = packet_first(limits, KEY_FOREIGN); device;
         device = packet_next(limits, KEY_FOREIGN, device)) {
        if (text_equal(device, opened))
            return true;
    }
    return false;
}

static bool has_foreign_open(const char *pid, const struct packet *limits)
{
    AUTO_FREE char *path = xasprintf("/proc/%s/fd", pid);
    DIR *descriptors = opendir(path);
    if (!descriptors)
        return false;
    bool found = false;
    for (const struct dirent *entry; !found && (entry = readdir(descriptors)) != NULL;)
        found = is_foreign(dirfd(descriptors), entry->d_name, limits);
    closedir(descriptors);
    return found;
}

int cgroup_devices_check_closed(const struct cgroup *cgroup, const struct packet *limits,
                                struct error *err)
{
    AUTO_BUF struct buf pids = { 0 };
    if (packet_first(limits, KEY_FOREIGN))
        kernel_file_read(&pids, cgroup_path(cgroup, DEVICES), "cgroup.procs");
    for (char *rest = pids.data; rest && *rest;) {
        const char *pid = strsep(&rest, "\n");
        if (has_foreign_open(pid, limits))
            return error_set(err,
                             "the executor's process %s has kept open a GPU that is now another "
                             "task's, and CUDA there would go on using it. Run each task in a new "
                             "process, or put the GPUs among the executor's own resources",
                             pid);
    }
    return 0;
}

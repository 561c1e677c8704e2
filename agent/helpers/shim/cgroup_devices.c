/* Keeps a run from the GPUs that are not its own. Every other device is left as it was. */
#include <errno.h>
#include <fcntl.h>
#include <linux/bpf.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "agent/runtime/cgroup.h"
#include "common/base/arena.h"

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

#define LOAD(to, member)                                        \
    ((struct bpf_insn){ BPF_LDX | BPF_MEM | BPF_W, to, CONTEXT, \
                        offsetof(struct bpf_cgroup_dev_ctx, member), 0 })
#define SKIP_UNLESS(from, value, steps) \
    ((struct bpf_insn){ BPF_JMP | BPF_JNE | BPF_K, from, 0, steps, value })

static void emit_return(struct program *program, bool allowed)
{
    emit(program, (struct bpf_insn){ BPF_ALU64 | BPF_MOV | BPF_K, RESULT, .imm = allowed });
    emit(program, (struct bpf_insn){ BPF_JMP | BPF_EXIT });
}

/* Version 2 has no file for this: it runs a program at each open. */
static void compile(struct program *program, const struct packet *limits)
{
    emit(program, LOAD(TYPE, access_type));
    emit(program, (struct bpf_insn){ BPF_ALU | BPF_AND | BPF_K, TYPE, .imm = UINT16_MAX });
    emit(program, LOAD(MAJOR, major));
    emit(program, LOAD(MINOR, minor));
    for (const char *device = NULL; (device = packet_next(limits, "deny", device)) != NULL;) {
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

static int write_rules(const char *path, const struct packet *limits, const char *verb)
{
    AUTO_FREE char *knob = xasprintf("devices.%s", verb);
    for (const char *device = NULL; (device = packet_next(limits, verb, device)) != NULL;) {
        if (kernel_file_write(path, knob, "c %s rwm", device) < 0)
            return -1;
    }
    return 0;
}

int cgroup_set_devices(const struct cgroup *cgroup, const struct packet *limits, struct error *err)
{
    const char *path = cgroup_path(cgroup, DEVICES);
    if (!path || !(packet_next(limits, "deny", NULL) || packet_next(limits, "allow", NULL)))
        return 0;
    bool failed = cgroup->paths[UNIFIED] ? attach_program(path, limits) < 0
                                         : write_rules(path, limits, "deny") < 0 ||
                                               write_rules(path, limits, "allow") < 0;
    return failed ? error_sys(err, errno, "keep other tasks' GPUs from the cgroup %s", path) : 0;
}

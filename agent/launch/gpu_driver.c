#include "agent/launch/gpu_driver.h"

#include <libgen.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/text.h"

#define UVM_DEVICE "/dev/nvidia-uvm"

static bool exists(const char *path)
{
    return access(path, F_OK) == 0;
}

static const char *real_path(const char *path, struct arena *arena)
{
    AUTO_FREE char *real = realpath(path, NULL);
    return arena_strdup(arena, text_or(real, path));
}

static const char *directory_of(const char *path, struct arena *arena)
{
    return real_path(dirname(arena_strdup(arena, path)), arena);
}

static const char *find_smi(struct arena *arena)
{
    for (char *rest = arena_strdup(arena, text_or(getenv("PATH"), "/usr/bin")); rest;) {
        const char *path = arena_printf(arena, "%s/nvidia-smi", strsep(&rest, ":"));
        if (*path == '/' && exists(path))
            return path;
    }
    return NULL;
}

struct gpu_driver gpu_driver_find(const char *nvml_path, struct arena *arena)
{
    /* Debian keeps some of the libraries in a directory of their own, with links to them. */
    const char *directories[] = { directory_of(nvml_path, arena),
                                  directory_of(real_path(nvml_path, arena), arena) };
    struct gpu_driver driver = { .smi = find_smi(arena) };
    bool has_cuda = false;
    for (size_t i = 0; i < COUNT_OF(directories); i++) {
        has_cuda |= exists(arena_printf(arena, "%s/libcuda.so.1", directories[i]));
        ARENA_APPEND(arena, driver.directories, driver.directory_count, directories[i]);
    }
    return has_cuda ? driver : (struct gpu_driver){ 0 };
}

/* On the host, CUDA runs the same command at its first use. In a container it cannot. */
int gpu_driver_prepare(struct error *err)
{
    static const char *const command[] = { "nvidia-modprobe", "-u", "-c", "0", NULL };
    if (!exists("/dev/nvidiactl") || (exists(UVM_DEVICE) && exists(UVM_DEVICE "-tools")))
        return 0;
    pid_t pid;
    int problem = posix_spawnp(&pid, command[0], NULL, NULL, (char *const *)command, environ);
    if (!problem)
        waitpid(pid, NULL, 0);
    if (exists(UVM_DEVICE))
        return 0;
    if (problem)
        return error_sys(err, problem,
                         "CUDA needs " UVM_DEVICE ", which is missing; install nvidia-modprobe, "
                         "which makes it, and could not be run");
    return error_set(err,
                     "CUDA needs " UVM_DEVICE ", which `nvidia-modprobe -u -c 0` did not make; "
                     "see why with `modprobe nvidia-uvm`");
}

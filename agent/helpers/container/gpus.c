#include "agent/helpers/container/gpus.h"

#include <glob.h>
#include <unistd.h>

#include "agent/runtime/cdi.h"
#include "agent/runtime/report.h"
#include "common/base/text.h"

/* These serve computing, management and video. Graphics takes more than libraries, and so CDI. */
#define DRIVER_LIBRARIES                                                                       \
    "lib{cuda,cudadebugger,nvcuvid,nvidia-{ml,cfg,allocator,compiler,fatbinaryloader,gpucomp," \
    "nvvm*,opencl,ptxjitcompiler,pkcs11*,tileiras,encode,opticalflow}}.so*"

/* Every loader searches one of the first two, whatever LD_LIBRARY_PATH a task sets. NVIDIA's images
 * name the third, which is where Mesos puts the driver. */
static const char *const library_places[] = { "/usr/lib", "/usr/lib64", "/usr/local/nvidia/lib64" };

static bool cdi_mentions_all(const struct packet *start)
{
    for (const char *id = packet_first(start, KEY_GPU); id; id = packet_next(start, KEY_GPU, id)) {
        if (!cdi_mentions(id))
            return false;
    }
    return true;
}

int gpus_choose_driver(const struct packet *start, enum gpu_driver_source *source,
                       struct error *err)
{
    *source = GPU_DRIVER_NONE;
    if (!packet_first(start, KEY_GPU))
        return 0;
    if (cdi_mentions_all(start))
        *source = GPU_DRIVER_FROM_CDI;
    else if (packet_first(start, KEY_GPU_LIBRARIES))
        *source = GPU_DRIVER_FROM_HOST;
    if (*source != GPU_DRIVER_NONE || !packet_flag(start, KEY_NEEDS_GPU_DRIVER))
        return 0;
    error_set(err, "its container would have no driver for its GPUs: the agent found no "
                   "libcuda.so.1 beside NVML, and no CDI specification names them; install "
                   "NVIDIA's driver there, and restart the agent");
    return report_task_fault(err);
}

bool gpus_choose_other_driver(const struct packet *start, enum gpu_driver_source *source,
                              struct error *err)
{
    if (*source != GPU_DRIVER_FROM_CDI)
        return false;
    if (packet_first(start, KEY_GPU_LIBRARIES)) {
        *source = GPU_DRIVER_FROM_HOST;
        return true;
    }
    error_wrap(err, "the GPUs' driver can come only from CDI, whose specification must be current "
                    "(`nvidia-ctk cdi generate`) and of a cdiVersion that podman knows");
    return false;
}

/* They are passed even with CDI, whose specification may be older than /dev/nvidia-uvm. */
static void add_devices(struct podman_call *call, const struct packet *start)
{
    static const char *const shared[] = { "/dev/nvidiactl", "/dev/nvidia-uvm",
                                          "/dev/nvidia-uvm-tools" };
    /* In a container, a device can be opened only under /dev. */
    for (const char *node = packet_first(start, KEY_GPU_NODE); node;
         node = packet_next(start, KEY_GPU_NODE, node)) {
        if (text_starts_with(node, "/dev/"))
            podman_add(call, "--device=%s:%s", node, node);
        else
            podman_add(call, "--device=%s:/dev%s", node, text_or(strrchr(node, '/'), "/gpu"));
    }
    for (size_t i = 0; i < COUNT_OF(shared); i++) {
        if (access(shared[i], F_OK) == 0)
            podman_add(call, "--device=%s", shared[i]);
    }
}

static void add_file(struct podman_call *call, const char *path, const char *directory)
{
    podman_add(call, "--mount=type=bind,ro=true,src=%s,dst=%s%s", path, directory,
               strrchr(path, '/'));
}

/* The libraries are listed for each container, since an upgrade of the driver renames them. */
static void add_host_driver(struct podman_call *call, const struct packet *start)
{
    AUTO_BUF struct buf added = { 0 };
    for (const char *directory = packet_first(start, KEY_GPU_LIBRARIES); directory;
         directory = packet_next(start, KEY_GPU_LIBRARIES, directory)) {
        AUTO_FREE char *pattern = xasprintf("%s/" DRIVER_LIBRARIES, directory);
        glob_t files = { 0 };
        glob(pattern, GLOB_BRACE, NULL, &files);
        for (size_t i = 0; i < files.gl_pathc; i++) {
            const char *path = files.gl_pathv[i];
            if (access(path, F_OK) < 0 || text_lists(added.data, strrchr(path, '/')))
                continue;
            buf_printf(&added, "%s ", strrchr(path, '/'));
            for (size_t place = 0; place < COUNT_OF(library_places); place++)
                add_file(call, path, library_places[place]);
        }
        globfree(&files);
    }
    const char *smi = packet_text_or_null(start, KEY_GPU_SMI);
    if (smi && access(smi, F_OK) == 0)
        add_file(call, smi, "/usr/bin");
}

void gpus_add_options(struct podman_call *call, const struct packet *start,
                      enum gpu_driver_source source)
{
    if (!packet_first(start, KEY_GPU))
        return;
    add_devices(call, start);
    if (source == GPU_DRIVER_FROM_HOST)
        add_host_driver(call, start);
    if (source != GPU_DRIVER_FROM_CDI)
        return;
    for (const char *id = packet_first(start, KEY_GPU); id; id = packet_next(start, KEY_GPU, id))
        podman_add(call, "--device=" CDI_KIND "=%s", id);
}

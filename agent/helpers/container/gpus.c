#include "agent/helpers/container/gpus.h"

#include <glob.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/base/text.h"

#define CDI_KIND "nvidia.com/gpu"

static bool has_cdi(void)
{
    glob_t files = { 0 };
    bool found = false;
    glob("{/etc,/var/run}/cdi/*.{json,yaml}", GLOB_BRACE, NULL, &files);
    for (size_t i = 0; !found && i < files.gl_pathc; i++) {
        struct error unreadable;
        AUTO_FREE char *text = file_read_text(files.gl_pathv[i], &unreadable);
        found = text && strstr(text, CDI_KIND);
    }
    globfree(&files);
    return found;
}

void gpus_add_options(struct podman_call *call, const struct packet *start)
{
    static const char *const shared[] = { "/dev/nvidiactl", "/dev/nvidia-uvm",
                                          "/dev/nvidia-uvm-tools" };
    if (!packet_first(start, KEY_GPU))
        return;
    if (has_cdi()) {
        for (const char *id = packet_first(start, KEY_GPU); id;
             id = packet_next(start, KEY_GPU, id))
            podman_add(call, "--device=" CDI_KIND "=%s", id);
        return;
    }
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

#include "agent/helpers/container/command.h"

#include "common/base/text.h"
#include "common/model/container_info.h"

static void add_word(struct buf *packet, size_t *count, const char *word)
{
    if ((*count)++ == 0)
        packet_add(packet, "program", "%s", word);
    packet_add(packet, "arg", "%s", word);
}

static void add_slice(struct buf *packet, size_t *count, const json_t *list, size_t from, size_t to)
{
    for (size_t i = from; i < MIN(to, json_array_size(list)); i++)
        add_word(packet, count, text_or(json_string_value(json_array_get(list, i)), ""));
}

/* The task's words replace Cmd. With no Entrypoint, a MESOS container keeps Cmd's first. */
static size_t complete(struct buf *packet, const struct packet *start, const json_t *config)
{
    const json_t *cmd = json_object_get(config, "Cmd");
    const char *entrypoint = packet_next(start, "entrypoint", NULL);
    size_t count = 0;
    if (text_is_set(entrypoint))
        add_word(packet, &count, entrypoint);
    if (!entrypoint)
        add_slice(packet, &count, json_object_get(config, "Entrypoint"), 0, SIZE_MAX);
    size_t kept = !count && !packet_number(start, "is_docker");
    add_slice(packet, &count, cmd, 0, kept);
    if (kept && !count)
        return 0;
    if (!entrypoint && !packet_next(start, "word", NULL))
        add_slice(packet, &count, cmd, kept, SIZE_MAX);
    for (const char *word = NULL; (word = packet_next(start, "word", word)) != NULL;)
        add_word(packet, &count, word);
    return count;
}

int command_describe(struct buf *packet, const struct packet *start, const struct image *image,
                     const struct container *container, struct error *err)
{
    bool starts_in_sandbox =
        !packet_number(start, "is_docker") && !*podman_field(image->facts, "Config", "WorkingDir");
    packet_copy(packet, start);
    packet_add(packet, "directory", "%s",
               starts_in_sandbox ? CONTAINER_SANDBOX
                                 : podman_field(container->facts, "Config", "WorkingDir"));
    if (packet_next(start, "program", NULL) ||
        complete(packet, start, json_object_get(image->facts, "Config")))
        return 0;
    error_set(err, "neither the task nor the image %s names a program",
              packet_text(start, "image"));
    return report_task_fault(err);
}

#include "agent/helpers/container/command.h"

#include "common/base/text.h"
#include "common/model/container_info.h"

static void add_word(struct buf *packet, size_t *count, const char *word)
{
    if (*count == 0)
        packet_add_text(packet, KEY_PROGRAM, "%s", word);
    packet_add_item(packet, KEY_ARG, "%s", word);
    *count += 1;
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
    const char *entrypoint = packet_text_or_null(start, KEY_ENTRYPOINT);
    size_t count = 0;
    if (text_is_set(entrypoint))
        add_word(packet, &count, entrypoint);
    if (!entrypoint)
        add_slice(packet, &count, json_object_get(config, "Entrypoint"), 0, SIZE_MAX);
    bool keeps_first = !count && !packet_flag(start, KEY_IS_DOCKER);
    size_t kept = keeps_first ? 1 : 0;
    add_slice(packet, &count, cmd, 0, kept);
    if (keeps_first && !count)
        return 0;
    if (!entrypoint && !packet_first(start, KEY_WORD))
        add_slice(packet, &count, cmd, kept, SIZE_MAX);
    for (const char *word = packet_first(start, KEY_WORD); word;
         word = packet_next(start, KEY_WORD, word))
        add_word(packet, &count, word);
    return count;
}

int command_describe(struct buf *packet, const struct packet *start, const struct image *image,
                     const struct container *container, struct error *err)
{
    /* The user that an image's root becomes cannot enter the sandbox, and programs such as `find`
     * fail in a directory that they cannot return to. */
    bool starts_in_sandbox = !packet_flag(start, KEY_IS_DOCKER) &&
                             !packet_flag(start, KEY_IMAGE_ROOT) &&
                             !*podman_field(image->facts, "Config", "WorkingDir");
    packet_copy(packet, start);
    packet_add_text(packet, KEY_DIRECTORY, "%s",
                    starts_in_sandbox ? CONTAINER_SANDBOX
                                      : podman_field(container->facts, "Config", "WorkingDir"));
    if (packet_text_or_null(start, KEY_PROGRAM) ||
        complete(packet, start, json_object_get(image->facts, "Config")))
        return 0;
    error_set(err, "neither the task nor the image %s names a program",
              packet_text(start, KEY_IMAGE));
    return report_task_fault(err);
}

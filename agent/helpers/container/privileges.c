#include "agent/helpers/container/privileges.h"

#include "agent/helpers/container/user_namespace.h"
#include "agent/runtime/image_root.h"
#include "agent/runtime/kernel_file.h"
#include "common/base/text.h"
#include "common/model/container_info.h"

/* Podman passes an image's annotations on to the runtime, which obeys those with these prefixes. */
int privileges_check_image(const struct image *image, struct error *err)
{
    static const char *const directives[] = { "run.oci.",          "io.podman.annotations.",
                                              "org.systemd.",      "module.wasm.",
                                              "io.kubernetes.cri", "cdi.k8s.io/" };
    json_t *annotations = json_object_get(image->facts, "Annotations");
    for (void *at = json_object_iter(annotations); at;
         at = json_object_iter_next(annotations, at)) {
        for (size_t i = 0; i < COUNT_OF(directives); i++) {
            if (!text_starts_with(json_object_iter_key(at), directives[i]))
                continue;
            error_set(err, "the image has the annotation '%.200s', which would steer the runtime",
                      json_object_iter_key(at));
            return report_task_fault(err);
        }
    }
    return 0;
}

static enum container_identity identity_of(const struct container_context *context)
{
    static const char USER[] = "--user=";
    const struct packet *start = &context->start;
    bool is_root = context->user.uid == 0;
    for (const char *option = packet_first(start, KEY_OPTION); option;
         option = packet_next(start, KEY_OPTION, option)) {
        if (text_starts_with(option, USER))
            is_root = container_user_is_root(option + strlen(USER));
    }
    if (is_root)
        return AS_HOST_ROOT;
    return packet_flag(start, KEY_IMAGE_ROOT) ? AS_NAMESPACE_ROOT : AS_USER;
}

int privileges_choose(struct container_context *context, struct error *err)
{
    context->identity = identity_of(context);
    if (context->identity != AS_NAMESPACE_ROOT)
        return 0;
    if (subordinate_ids_find(&context->user, &context->ids, err) < 0)
        return -1;
    context->user_namespace = user_namespace_make(context, err);
    return context->user_namespace < 0 ? -1 : 0;
}

/* The root of a user namespace gets its capabilities by entering that, and none from podman. */
static void add_capabilities(struct podman_call *call, const struct container_context *context)
{
    uint64_t kept = image_root_kept_capabilities(&context->start);
    podman_add_words(call, "--cap-drop=all --security-opt=no-new-privileges");
    if (context->identity != AS_HOST_ROOT)
        return;
    for (unsigned number = 0; kept >> number; number++) {
        if (kept >> number & 1)
            podman_add(call, "--cap-add=%s", image_root_capability_name(number));
    }
}

void privileges_add_options(struct podman_call *call, const struct container_context *context)
{
    const struct user_account *user = &context->user;
    /* user_namespace_adapt_image knows the entry by this name. */
    AUTO_FREE char *number = xasprintf("%u", user->uid);
    podman_add(call, "--user=%u:%u", user->uid, user->gid);
    for (size_t i = 0; i < user->group_count; i++)
        podman_add(call, "--group-add=%u", user->groups[i]);
    podman_add(call, "--passwd-entry=%s:*:%u:%u::" CONTAINER_SANDBOX ":/bin/sh",
               context->identity == AS_NAMESPACE_ROOT ? number : user->name, user->uid, user->gid);
    if (packet_flag(&context->start, KEY_PRIVILEGED))
        podman_add(call, "--privileged");
    else
        add_capabilities(call, context);
}

static bool operator_chose_the_ids(const struct packet *start)
{
    for (const char *option = packet_first(start, KEY_OPTION); option;
         option = packet_next(start, KEY_OPTION, option)) {
        AUTO_FREE char *name = xstrndup(option, strcspn(option, "="));
        if (text_lists("--user --group-add --userns --uidmap --gidmap", name))
            return true;
    }
    return false;
}

/* Returns the first number on that line of /proc/PID/status that is not in `own`, or -1. A missing
 * line counts as root. */
static int64_t first_foreign_id(const char *status, const char *label, const unsigned *own,
                                size_t count)
{
    const char *line = strstr(status, label);
    if (!line)
        return 0;
    char *at = (char *)line + strlen(label);
    for (at += strspn(at, " \t"); *at >= '0'; at += strspn(at, " \t")) {
        unsigned long id = strtoul(at, &at, 10);
        size_t index = 0;
        while (index < count && own[index] != id)
            index++;
        if (index == count)
            return (int64_t)id;
    }
    return -1;
}

/* Podman looks even a number up by name, in the image's /etc/group. */
int privileges_verify(const struct container_context *context, pid_t init, struct error *err)
{
    const struct user_account *user = &context->user;
    AUTO_FREE char *process = xasprintf("/proc/%d", init);
    AUTO_BUF struct buf status = { 0 };
    if (operator_chose_the_ids(&context->start))
        return 0;
    kernel_file_read(&status, process, "status");
    int64_t uid = first_foreign_id(buf_text(&status), "\nUid:", &user->uid, 1);
    int64_t gid = first_foreign_id(buf_text(&status), "\nGid:", &user->gid, 1);
    if (gid < 0)
        gid = first_foreign_id(buf_text(&status), "\nGroups:", user->groups, user->group_count);
    if (uid < 0 && gid < 0)
        return 0;
    if (uid >= 0)
        error_set(err,
                  "the image's /etc/passwd would give it the uid %ld, which '%s' does not have",
                  (long)uid, user->name);
    else
        error_set(err,
                  "the image's /etc/group would give it the group %ld, which '%s' does not have",
                  (long)gid, user->name);
    return report_task_fault(err);
}

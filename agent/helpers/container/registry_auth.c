#include "agent/helpers/container/registry_auth.h"

#include <fcntl.h>
#include <jansson.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/runtime/descriptor.h"
#include "common/base/file.h"
#include "common/base/text.h"
#include "common/codec/base64.h"

enum { MAX_CONFIG_SIZE = 1 << 20 };

static bool copy_file(int directory, const char *path, int into)
{
    AUTO_CLOSE int fd =
        descriptor_open(directory, path, O_RDONLY | O_NONBLOCK | O_NOCTTY, RESOLVE_NO_MAGICLINKS);
    AUTO_FREE char *text = xmalloc(MAX_CONFIG_SIZE);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0 || !S_ISREG(status.st_mode))
        return false;
    ssize_t got = read(fd, text, MAX_CONFIG_SIZE);
    return got > 0 && write_all(into, text, (size_t)got) == 0;
}

static int copy_first_config(struct container_context *context, void *into,
                             struct error *err UNUSED)
{
    static const char *const names[] = { ".docker/config.json", ".dockercfg",
                                         ".config/containers/auth.json" };
    int sandbox =
        open(arena_printf(&context->arena, "%s/%s", SANDBOXES_DIRECTORY, context->start.run_id),
             O_PATH | O_CLOEXEC);
    context_act_as_user(context);
    int places[] = { sandbox, open(context->user.home, O_PATH | O_DIRECTORY | O_CLOEXEC) };
    /* Root's logins are the operator's, and a task does not get them for running as root. */
    size_t place_count = context->user.uid ? COUNT_OF(places) : 1;
    for (size_t place = 0; place < place_count; place++) {
        for (size_t i = 0; i < COUNT_OF(names); i++) {
            if (copy_file(places[place], names[i], *(int *)into))
                return 0;
        }
    }
    return 0;
}

/* Returns the task's Docker configuration, which is empty if there is none; or NULL on failure. The
 * caller frees it. */
static char *read_config(struct container_context *context, struct error *err)
{
    AUTO_CLOSE int copy = memfd_create("config", MFD_CLOEXEC);
    AUTO_FREE char *path = descriptor_path(copy);
    if (packet_text_or_null(&context->start, KEY_REGISTRY_CONFIG))
        return xstrdup(packet_text(&context->start, KEY_REGISTRY_CONFIG));
    return context_run_in_child(context, copy_first_config, &copy, err) < 0
               ? NULL
               : file_read_text(path, err);
}

static json_t *encode_login(const char *user_and_password)
{
    AUTO_BUF struct buf encoded = { 0 };
    base64_encode(&encoded, (const uint8_t *)user_and_password, strlen(user_and_password));
    return json_pack("{ss}", "auth", encoded.data);
}

/* Keeps nothing but the login: a `credHelpers` entry would have root run a program. */
static json_t *keep_login(const json_t *entry)
{
    const char *user = json_string_value(json_object_get(entry, "username"));
    const char *password = json_string_value(json_object_get(entry, "password"));
    const char *auth = json_string_value(json_object_get(entry, "auth"));
    AUTO_FREE char *both = !auth && user && password ? xasprintf("%s:%s", user, password) : NULL;
    return both ? encode_login(both)
                : json_pack("{ss*ss*}", "auth", auth, "identitytoken",
                            json_string_value(json_object_get(entry, "identitytoken")));
}

static int add_logins(json_t *logins, const char *text, struct error *err)
{
    json_error_t problem;
    json_t *config = json_loads(text, 0, &problem);
    if (!json_is_object(config)) {
        json_decref(config);
        error_set(err,
                  "its Docker configuration, with the logins for registries, is not a JSON "
                  "object (line %d)",
                  MAX(problem.line, 1));
        return report_task_fault(err);
    }
    /* The older .dockercfg has the logins at the top. */
    json_t *all = json_object_get(config, "auths") ? json_object_get(config, "auths") : config;
    for (void *at = json_object_iter(all); at; at = json_object_iter_next(all, at)) {
        json_t *login = keep_login(json_object_iter_value(at));
        if (json_object_size(login))
            json_object_set(logins, json_object_iter_key(at), login);
        json_decref(login);
    }
    json_decref(config);
    return 0;
}

const char *registry_auth_gather(struct container_context *context, const char *image,
                                 struct error *err)
{
    const char *login = packet_text_or_null(&context->start, KEY_REGISTRY_LOGIN);
    AUTO_FREE char *registry = xstrndup(image, strcspn(image, "/"));
    AUTO_FREE char *config = login ? xstrdup("") : read_config(context, err);
    json_auto_t *logins = json_object();
    if (!config || (*text_trim(config) && add_logins(logins, config, err) < 0))
        return NULL;
    if (login)
        json_object_set_new(logins, registry, encode_login(login));
    AUTO_FREE char *text = json_dumps(logins, JSON_SORT_KEYS);
    return arena_printf(&context->arena, "{\"auths\": %s}\n", text);
}

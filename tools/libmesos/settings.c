#include "tools/libmesos/settings.h"

#include "common/base/file.h"
#include "common/base/text.h"
#include "common/base/timers.h"
#include "common/base/units.h"
#include "common/zk/url.h"

#define PATIENCE_VARIABLE "MEZZO_CONNECT_TIMEOUT"

static int read_master(struct settings *settings, const char *given, struct error *err)
{
    static const char FILE_PREFIX[] = "file://";
    if (!text_starts_with(given, FILE_PREFIX)) {
        settings->master = text_equal(given, "local") ? NULL : text_or(given, NULL);
        return 0;
    }
    AUTO_FREE char *text = file_read_text(given + strlen(FILE_PREFIX), err);
    settings->master = text ? arena_strdup(&settings->arena, text_trim(text)) : NULL;
    return text ? 0 : error_wrap(err, "the master's address");
}

static int read_patience(struct settings *settings, struct error *err)
{
    if (parse_duration(text_or(getenv(PATIENCE_VARIABLE), "1mins"), &settings->patience_ms, err) <
        0)
        return error_wrap(err, PATIENCE_VARIABLE);
    settings->patience_ms = settings->patience_ms ? settings->patience_ms : NEVER;
    return 0;
}

void settings_read(struct settings *settings, JNIEnv *env, jobject driver,
                   const char *credential_signature)
{
    struct arena *arena = &settings->arena;
    struct error err;
    const char *master = string_from(env, java_field(env, driver, "master", STRING), arena);
    settings->credential =
        message_from(env, java_field(env, driver, "credential", credential_signature),
                     Credential_DESCRIPTOR, arena);
    if (read_master(settings, text_or(master, ""), &err) < 0 || read_patience(settings, &err) < 0)
        settings->problem = xstrdup(err.text);
}

void settings_free(struct settings *settings)
{
    arena_free(&settings->arena);
    free(settings->problem);
}

char *settings_describe_timeout(const struct settings *settings, const char *last_failure)
{
    AUTO_ARENA struct arena arena = { 0 };
    return xasprintf("gave up after %s (" PATIENCE_VARIABLE "): %s. Check the address, and that "
                     "mezzo-master runs there; `masterctl --master=%s agents` should work",
                     format_duration(settings->patience_ms).text,
                     text_or(last_failure, "the master has not answered"),
                     text_or(zk_url_without_password(settings->master, &arena), "ADDRESS"));
}

#include "tools/libmesos/settings.h"

#include "common/base/file.h"
#include "common/base/text.h"
#include "common/base/timers.h"
#include "common/base/units.h"
#include "common/zk/url.h"

#define TIMEOUT_VARIABLE "MEZZO_CONNECT_TIMEOUT"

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

static int read_timeout(struct settings *settings, struct error *err)
{
    if (parse_duration(text_or(getenv(TIMEOUT_VARIABLE), "1mins"), &settings->connect_timeout_ms,
                       err) < 0)
        return error_wrap(err, TIMEOUT_VARIABLE);
    if (!settings->connect_timeout_ms)
        settings->connect_timeout_ms = NEVER;
    return 0;
}

void settings_read(struct settings *settings, JNIEnv *env, jobject driver,
                   const char *credential_signature)
{
    struct arena *arena = &settings->arena;
    struct error err;
    const char *master = java_read_string(env, java_field(env, driver, "master", STRING), arena);
    settings->credential =
        java_read_message(env, java_field(env, driver, "credential", credential_signature),
                          Credential_DESCRIPTOR, arena);
    if (read_master(settings, text_or(master, ""), &err) < 0 || read_timeout(settings, &err) < 0)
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
    return xasprintf("gave up after %s (" TIMEOUT_VARIABLE "): %s. Check the address, and that "
                     "mezzo-master runs there; `masterctl --master=%s agents` should work",
                     format_duration(settings->connect_timeout_ms).text,
                     text_or(last_failure, "the master has not answered"),
                     text_or(text_without_zk_password(settings->master, &arena), "ADDRESS"));
}

#include "common/base/redact.h"

#include "common/base/text.h"

const char *redact_zk_url(const char *text, struct arena *arena)
{
    if (!text || !text_starts_with(text, ZK_URL_SCHEME))
        return text;
    /* A password may hold any character, so it runs to the last '@'. */
    const char *at = strrchr(text, '@');
    return at ? arena_printf(arena, "%s%s", ZK_URL_SCHEME, at + 1) : arena_strdup(arena, text);
}

#include "common/http/ways_in.h"

#include <strings.h>

#include "common/base/text.h"
#include "common/codec/base64.h"

bool ways_in_read_password(struct http_request *request, struct http_password *password)
{
    static const char SCHEME[] = "Basic ";
    const char *header = http_header(request->head, "Authorization");
    if (!header || strncasecmp(header, SCHEME, strlen(SCHEME)) != 0)
        return false;
    const char *encoded = header + strlen(SCHEME);
    char *pair = arena_alloc(&request->arena, strlen(encoded) + 1);
    ptrdiff_t length = base64_decode((uint8_t *)pair, encoded, strlen(encoded));
    pair[MAX(length, 0)] = '\0';
    text_repair(pair);
    /* Some clients send an empty pair when they have none. */
    if (text_equal(pair, ":"))
        return false;
    /* Without a colon, the whole of it may be the secret, which a refusal must not quote. */
    password->principal = strchr(pair, ':') ? strsep(&pair, ":") : "";
    password->secret = pair;
    return true;
}

int ways_in_check_secrecy(const struct http_client *client, const struct cidr_list *listed,
                          struct error *err)
{
    if (client->is_secure || client->is_local || cidr_list_contains(listed, &client->address))
        return 0;
    return error_set(err, "a secret is not taken in clear text from that network; use https://, or "
                          "have the network listed in the master's --plain_http_from");
}

bool ways_in_admit_listed(struct http_request *request, const struct cidr_list *listed)
{
    if (!cidr_list_contains(listed, &request->client->address))
        return false;
    request->identity = identity_of(IDENTITY_ANONYMOUS, ANONYMOUS_NAME);
    request->identity.no_system_account = true;
    return true;
}

void ways_in_challenge(struct http_request *request, const char *realm, const char *why)
{
    http_add_header(request, "WWW-Authenticate",
                    arena_printf(&request->arena, "Basic realm=\"%s\"", realm));
    http_refuse(request, HTTP_UNAUTHORIZED, "%s", why);
}

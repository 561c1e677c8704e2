#include "master/api/http_identity.h"

#include <strings.h>

#include "common/base/text.h"
#include "common/codec/base64.h"
#include "common/http/origin_check.h"
#include "master/api/server_state.h"
#include "master/auth/local_users.h"
#include "master/failover/election.h"

int http_identity_look_up_local(void *context, const struct http_client *client,
                                struct identity *identity, struct error *err)
{
    const struct server *server = context;
    if (local_users_identify(&server->local_users, client->uid, identity, err) < 0)
        return -1;
    /* Any program that can be talked into fetching a URL would lend out an operator's rights. */
    if (!client->on_unix_socket)
        identity->kind = loopback_kind(&server->options.loopback, client->uid, identity->name);
    return 0;
}

static bool forbid(struct http_request *request, const char *why)
{
    http_refuse(request, HTTP_FORBIDDEN, "%s", why);
    return false;
}

static bool challenge(struct http_request *request, const char *why)
{
    http_add_header(request, "WWW-Authenticate", "Basic realm=\"mesos-master-scheduler\"");
    http_refuse(request, HTTP_UNAUTHORIZED, "%s", why);
    return false;
}

static bool is_from_listed_network(const struct http_request *request)
{
    const struct server *server = request->context;
    return cidr_list_contains(&server->options.plain_http_from, &request->client->address);
}

/* Returns "principal:secret", or NULL. Some clients send an empty pair when they have none. */
static char *basic_pair(struct http_request *request)
{
    static const char SCHEME[] = "Basic ";
    const char *header = http_header(request->head, "Authorization");
    if (!header || strncasecmp(header, SCHEME, strlen(SCHEME)) != 0)
        return NULL;
    const char *encoded = header + strlen(SCHEME);
    char *pair = arena_alloc(&request->arena, strlen(encoded) + 1);
    ptrdiff_t length = base64_decode((uint8_t *)pair, encoded, strlen(encoded));
    pair[MAX(length, 0)] = '\0';
    text_repair(pair);
    return text_equal(pair, ":") ? NULL : pair;
}

static bool accept_password(struct http_request *request, char *pair)
{
    const struct server *server = request->context;
    const struct http_client *client = request->client;
    if (!client->is_secure && !client->is_local && !is_from_listed_network(request))
        return challenge(request, "a secret is not taken in clear text from that network; use "
                                  "https://, or have the network listed in --plain_http_from");
    /* Without a colon, the whole of it may be the secret, which a refusal must not quote. */
    const char *principal = "";
    if (strchr(pair, ':'))
        principal = strsep(&pair, ":");
    struct error why;
    RefusalCode code =
        passwords_check(server->passwords, principal, pair, &request->identity, &why);
    if (code == REFUSAL_CODE_FORBIDDEN)
        return forbid(request, why.text);
    if (code)
        return challenge(request, why.text);
    request->principal = principal;
    return true;
}

static bool accept_shown_identity(struct http_request *request)
{
    const struct server *server = request->context;
    const struct http_client *client = request->client;
    struct error err;
    if (client->identity_error)
        return forbid(request, client->identity_error);
    if (master_check_identity(server->master, &client->identity, clock_now(), &err) < 0)
        return forbid(request, err.text);
    if (server->election && election_knows_revoked(server->election, client->identity.serial))
        return forbid(request, "the certificate has been revoked");
    if (client->identity.kind == IDENTITY_AGENT)
        return forbid(request, "an agent's certificate is not for the HTTP APIs; an operator makes "
                               "one for a user with `masterctl cert issue`");
    request->identity = client->identity;
    /* masterctl proxy takes calls on loopback, which must not lend out an operator's rights. */
    if (request->identity.kind == IDENTITY_OPERATOR &&
        origin_check_forwarding_header(request->head))
        request->identity.kind = IDENTITY_USER;
    return true;
}

static bool accept_socket_owner(struct http_request *request)
{
    const struct server *server = request->context;
    struct error err;
    if (origin_check_loopback(request->head, master_info(server->master)->hostname, &err) < 0)
        return forbid(request, err.text);
    return accept_shown_identity(request);
}

bool http_identity_authenticate(struct http_request *request)
{
    const struct server *server = request->context;
    const struct http_client *client = request->client;
    char *pair = server->passwords ? basic_pair(request) : NULL;
    if (client->showed_certificate || client->on_unix_socket)
        return accept_shown_identity(request);
    if (pair)
        return accept_password(request, pair);
    if (client->is_local)
        return accept_socket_owner(request);
    if (is_from_listed_network(request)) {
        request->identity = identity_of(IDENTITY_ANONYMOUS, ANONYMOUS_NAME);
        request->identity.no_system_account = true;
        return true;
    }
    return challenge(request,
                     "Mezzo cannot tell who is calling. Use one of these: run `masterctl proxy "
                     "--port=5050` beside the client, and point the client at 127.0.0.1:5050; run "
                     "the client on the master's host; send a principal and secret from the "
                     "master's --credentials, as Basic authentication over https://; or have an "
                     "operator list the client's network in the master's --plain_http_from");
}

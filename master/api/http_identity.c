#include "master/api/http_identity.h"

#include "common/http/origin_check.h"
#include "common/http/ways_in.h"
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
    ways_in_challenge(request, "mesos-master-scheduler", why);
    return false;
}

static bool accept_password(struct http_request *request, const struct http_password *password)
{
    const struct server *server = request->context;
    struct error why;
    if (ways_in_check_secrecy(request->client, &server->options.plain_http_from, &why) < 0)
        return challenge(request, why.text);
    RefusalCode code = passwords_check(server->passwords, password->principal, password->secret,
                                       PASSWORD_AT_MASTER, &request->identity, &why);
    if (code == REFUSAL_CODE_FORBIDDEN)
        return forbid(request, why.text);
    if (code)
        return challenge(request, why.text);
    request->principal = password->principal;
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
    struct http_password password;
    if (client->showed_certificate || client->on_unix_socket)
        return accept_shown_identity(request);
    if (server->passwords && ways_in_read_password(request, &password))
        return accept_password(request, &password);
    if (client->is_local)
        return accept_socket_owner(request);
    if (ways_in_admit_listed(request, &server->options.plain_http_from))
        return true;
    return challenge(request,
                     "Mezzo cannot tell who is calling. Use one of these: run `masterctl proxy "
                     "--port=5050` beside the client, and point the client at 127.0.0.1:5050; run "
                     "the client on the master's host; send a principal and secret from the "
                     "master's --credentials, as Basic authentication over https://; or have an "
                     "operator list the client's network in the master's --plain_http_from");
}

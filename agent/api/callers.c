#include "agent/api/callers.h"

#include <unistd.h>

#include "agent/api/executor_api.h"
#include "agent/api/password_checks.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "common/base/users.h"
#include "common/http/origin_check.h"

int callers_look_up_local(void *context, const struct http_client *client,
                          struct identity *identity, struct error *err UNUSED)
{
    const struct api_server *server = context;
    AUTO_FREE char *name = user_name_of(client->uid);
    if (name && strlen(name) <= MAX_NAME_LENGTH)
        *identity = identity_of(loopback_kind(&server->settings.loopback, client->uid, name), name);
    return 0;
}

static bool is_revoked(const Access *access, const char *serial)
{
    for (size_t i = 0; i < access->n_revoked_serials; i++) {
        if (text_equal(access->revoked_serials[i], serial))
            return true;
    }
    return false;
}

static int check_certificate(struct http_request *request, struct error *err)
{
    const struct http_client *client = request->client;
    const Access *access = ((const struct api_server *)request->context)->access;
    if (client->identity_error)
        return error_set(err, "%s", client->identity_error);
    if (client->identity.kind == IDENTITY_AGENT)
        return error_set(err, "an agent's certificate is not for the HTTP APIs; an operator makes "
                              "one for a user with `masterctl cert issue`");
    /* A connection can outlast its certificate. */
    if (client->identity.expires_ms <= clock_now().wall_ms)
        return error_set(err, "the certificate expired at %s",
                         format_time(client->identity.expires_ms).text);
    if (!access)
        return error_set(err, "this agent has yet to hear from a master which certificates are "
                              "revoked; try again once it has registered");
    if (is_revoked(access, client->identity.serial))
        return error_set(err, "the certificate %s was revoked", client->identity.serial);
    /* A proxy must not lend out an operator's rights. */
    if (origin_check_forwarding_header(request->head))
        request->identity.kind = IDENTITY_USER;
    return 0;
}

static int check_executor(const struct http_request *request, struct error *err)
{
    const struct api_server *server = request->context;
    if (!request->client->is_local || request->client->showed_certificate)
        return error_set(err, "a Mezzo agent takes an executor's calls only from its own host, and "
                              "without a certificate");
    return origin_check_loopback(request->head, server->settings.info->hostname, err);
}

static int check_socket_owner(const struct http_request *request, struct error *err)
{
    const struct api_server *server = request->context;
    const struct http_client *client = request->client;
    if (server->access && server->access->is_private && client->uid != geteuid())
        return error_set(err, "this cluster admits only the user who started it");
    if (!client->identity.kind)
        return error_set(err,
                         "the caller's uid %u has no name on this host; give it an account, or "
                         "call over https:// with a certificate from `masterctl cert issue`",
                         client->uid);
    return origin_check_loopback(request->head, server->settings.info->hostname, err);
}

static bool forbid(struct http_request *request, const char *why)
{
    http_refuse(request, HTTP_FORBIDDEN, "%s", why);
    return false;
}

static bool accept_password(struct http_request *request, const struct http_password *password)
{
    const struct api_server *server = request->context;
    struct error err;
    if (ways_in_check_secrecy(request->client, &server->plain_http_from, &err) == 0)
        return password_checks_authenticate(server->passwords, request, password);
    ways_in_challenge(request, AGENT_REALM, err.text);
    return false;
}

/* The agent does not ask for a password that could not be right. */
static void refuse_unknown(struct http_request *request, const Access *access)
{
    static const char WAYS[] =
        "this Mezzo agent cannot tell who is calling. Use one of these: call it from its own host; "
        "use https:// with a certificate that an operator makes with `masterctl cert issue`; send "
        "a principal and secret from the master's --credentials, as Basic authentication over "
        "https://; or have an operator list the client's network in the master's --plain_http_from";
    if (!access)
        http_refuse(request, HTTP_UNAVAILABLE,
                    "this agent has yet to hear from a master whom to admit from other hosts; try "
                    "again once it has registered");
    else if (access->takes_passwords)
        ways_in_challenge(request, AGENT_REALM, WAYS);
    else
        forbid(request, WAYS);
}

bool callers_authenticate(struct http_request *request)
{
    const struct api_server *server = request->context;
    const struct http_client *client = request->client;
    const Access *access = server->access;
    struct http_password password;
    struct error err;
    request->identity = client->identity;
    if (request->route->handle == executor_api_post)
        return check_executor(request, &err) == 0 || forbid(request, err.text);
    if (client->showed_certificate)
        return check_certificate(request, &err) == 0 || forbid(request, err.text);
    if (access && access->takes_passwords && ways_in_read_password(request, &password))
        return accept_password(request, &password);
    if (client->is_local)
        return check_socket_owner(request, &err) == 0 || forbid(request, err.text);
    if (!server->settings.admits_no_anonymous &&
        ways_in_admit_listed(request, &server->plain_http_from))
        return true;
    refuse_unknown(request, access);
    return false;
}

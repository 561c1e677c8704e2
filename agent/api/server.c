#include "agent/api/server.h"

#include <unistd.h>

#include "agent/api/executor_api.h"
#include "agent/api/files.h"
#include "agent/api/metrics.h"
#include "agent/api/operator_api.h"
#include "agent/api/state_json.h"
#include "agent/api/statistics.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "common/base/users.h"
#include "common/http/origin_check.h"
#include "common/loop/worker.h"

static int identify_local(void *context, const struct http_client *client,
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

static int check_client(struct http_request *request, struct error *err)
{
    const struct api_server *server = request->context;
    const struct http_client *client = request->client;
    bool is_executor = request->route->handle == executor_api_post;
    if (is_executor && (!client->is_local || client->showed_certificate))
        return error_set(err, "a Mezzo agent takes an executor's calls only from its own host, and "
                              "without a certificate");
    if (client->showed_certificate)
        return check_certificate(request, err);
    if (!client->is_local)
        return error_set(err, "this Mezzo agent cannot tell who is calling. Call it from its own "
                              "host, or over https:// with a certificate that an operator makes "
                              "with `masterctl cert issue`; or ask the master");
    if (server->access && server->access->is_private && client->uid != geteuid() && !is_executor)
        return error_set(err, "this cluster admits only the user who started it");
    if (!client->identity.kind && !is_executor)
        return error_set(err,
                         "the caller's uid %u has no name on this host; give it an account, or "
                         "call over https:// with a certificate from `masterctl cert issue`",
                         client->uid);
    return origin_check_loopback(request->head, server->settings.info->hostname, err);
}

static bool authenticate(struct http_request *request)
{
    struct error err;
    request->identity = request->client->identity;
    if (check_client(request, &err) == 0)
        return true;
    http_refuse(request, HTTP_FORBIDDEN, "%s", err.text);
    return false;
}

static const struct http_route routes[] = {
    { "/api/v1", "POST", operator_api_post },
    { "/api/v1/executor", "POST", executor_api_post },
    { "/state", HTTP_READING, state_json_get },
    { "/state.json", HTTP_READING, state_json_get },
    { "/flags", HTTP_READING, state_json_get_flags },
    { "/monitor/statistics", HTTP_READING, statistics_get },
    { "/monitor/statistics.json", HTTP_READING, statistics_get },
    { "/containers", HTTP_READING, statistics_get_containers },
    { "/metrics", HTTP_READING, metrics_get_prometheus },
    { "/metrics/snapshot", HTTP_READING, metrics_get_snapshot },
    { "/files/browse", HTTP_READING, files_browse },
    { "/files/browse.json", HTTP_READING, files_browse },
    { "/files/read", HTTP_READING, files_read },
    { "/files/read.json", HTTP_READING, files_read },
    { "/files/download", "GET, POST", files_download },
    { "/files/download.json", "GET, POST", files_download },
    { "/files/debug", HTTP_READING, files_debug },
    { "/files/debug.json", HTTP_READING, files_debug },
    { "/version", NULL, http_get_version, .is_public = true },
    { "/health", NULL, http_get_health, .is_public = true },
    { 0 },
};

struct api_server *api_server_create(struct event_base *base,
                                     const struct api_server_settings *settings)
{
    static const struct http_service service = { .prefix = "/slave(1)",
                                                 .routes = routes,
                                                 .identify_local = identify_local,
                                                 .authenticate = authenticate };
    struct api_server *server =
        NEW(struct api_server, .settings = *settings, .started = clock_now());
    server->http = http_server_create(base, settings->limits, &service, server);
    for (size_t i = 0; i < API_WORKERS; i++)
        server->workers[i] = worker_create(base);
    return server;
}

void api_server_destroy(struct api_server *server)
{
    if (!server)
        return;
    for (size_t i = 0; i < API_WORKERS; i++)
        worker_destroy(server->workers[i]);
    http_server_destroy(server->http);
    pb_free(server->access);
    free(server);
}

void api_server_set_access(struct api_server *server, const Access *access)
{
    pb_free(server->access);
    server->access = pb_clone(access, NULL);
}

void api_server_serve(struct api_server *server, struct connection *connection)
{
    if (connection_info(connection)->protocol == CONNECTION_HTTP)
        http_serve(server->http, connection);
    else
        connection_refuse(connection, REFUSAL_CODE_UNSUPPORTED,
                          "this is a Mezzo agent's port, which speaks only HTTP; call the master");
}

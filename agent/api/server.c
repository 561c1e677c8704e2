#include "agent/api/server.h"

#include "agent/api/callers.h"
#include "agent/api/executor_api.h"
#include "agent/api/files.h"
#include "agent/api/metrics.h"
#include "agent/api/operator_api.h"
#include "agent/api/password_checks.h"
#include "agent/api/state_json.h"
#include "agent/api/statistics.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/loop/worker.h"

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
    { "/files/browse", HTTP_READING, files_browse, .has_no_jsonp = true },
    { "/files/browse.json", HTTP_READING, files_browse, .has_no_jsonp = true },
    { "/files/read", HTTP_READING, files_read, .has_no_jsonp = true },
    { "/files/read.json", HTTP_READING, files_read, .has_no_jsonp = true },
    { "/files/download", "GET, POST", files_download },
    { "/files/download.json", "GET, POST", files_download },
    { "/files/debug", HTTP_READING, files_debug, .has_no_jsonp = true },
    { "/files/debug.json", HTTP_READING, files_debug, .has_no_jsonp = true },
    { "/version", NULL, http_get_version, .is_public = true },
    { "/health", NULL, http_get_health, .is_public = true },
    { 0 },
};

struct api_server *api_server_create(struct event_base *base,
                                     const struct api_server_settings *settings)
{
    static const struct http_service service = { .prefix = "/slave(1)",
                                                 .routes = routes,
                                                 .identify_local = callers_look_up_local,
                                                 .authenticate = callers_authenticate };
    struct api_server *server =
        NEW(struct api_server, .settings = *settings, .started = clock_now());
    server->http = http_server_create(base, settings->limits, &service, server);
    server->passwords = password_checks_create(server);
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
    password_checks_destroy(server->passwords);
    arena_free(&server->access_arena);
    free(server);
}

void api_server_set_access(struct api_server *server, const Access *access)
{
    struct error err;
    arena_free(&server->access_arena);
    server->access = pb_clone(access, &server->access_arena);
    server->plain_http_from = (struct cidr_list){ 0 };
    if (cidr_list_parse(&server->plain_http_from, text_or(access->plain_http_from, ""),
                        &server->access_arena, &err) < 0)
        log_error("the master's --plain_http_from is not understood reason=%s remedy=upgrade the "
                  "agent",
                  err.text);
    password_checks_forget_verdicts(server->passwords);
}

void api_server_serve(struct api_server *server, struct connection *connection)
{
    if (connection_info(connection)->protocol == CONNECTION_HTTP)
        http_serve(server->http, connection);
    else
        connection_refuse(connection, REFUSAL_CODE_UNSUPPORTED,
                          "this is a Mezzo agent's port, which speaks only HTTP; call the master");
}

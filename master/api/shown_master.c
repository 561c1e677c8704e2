#include "master/api/shown_master.h"

#include <arpa/inet.h>

#include "common/http/origin_check.h"
#include "master/api/server_state.h"

const MasterInfo *shown_master(struct http_request *request)
{
    static const char LOOPBACK[] = "127.0.0.1";
    const MasterInfo *own = master_info(((const struct server *)request->context)->master);
    uint16_t port = origin_check_proxy_port(request->head);
    if (!port)
        return own;
    MasterInfo *shown = arena_copy(&request->arena, own, sizeof(*own));
    shown->ip = htonl(INADDR_LOOPBACK);
    shown->port = port;
    shown->hostname = LOOPBACK;
    shown->pid = arena_printf(&request->arena, "master@%s:%u", LOOPBACK, port);
    shown->address =
        ARENA_MSG(&request->arena, Address, .hostname = LOOPBACK, .ip = LOOPBACK, .port = port);
    return shown;
}

/* Passes on what agents ask for their own HTTP servers, since the driver has the passwords, the
 * CA's key and DNS. */
#include "master/core/base/peers.h"
#include "master/core/credentials/credentials.h"

void on_check_password(const struct request *request)
{
    const struct master_io *io = &request->master->io;
    if (!io->check_password) {
        request_refuse(request, REFUSAL_CODE_UNSUPPORTED, "this master has no passwords");
        return;
    }
    struct identity user;
    struct error err;
    RefusalCode code = io->check_password(io->context, request->peer->identity.name,
                                          request->frame->check_password, &user, &err);
    if (code)
        request_refuse(request, code, "%s", err.text);
    else
        request_answer(request,
                       FRAME(PASSWORD_USER,
                             .password_user = MSG(PasswordUser, .user = user.name,
                                                  SET(no_system_account, user.no_system_account))));
}

void on_certify_server(const struct request *request)
{
    const struct master_io *io = &request->master->io;
    const struct peer *peer = request->peer;
    struct server_claim claim = { .peer = peer->serial,
                                  .request = request->frame->request,
                                  .connection = peer->connection,
                                  .identity = &peer->identity,
                                  .ip = peer->agent->ip,
                                  .hostname_is_shared = peer->agent->machine->agents.count > 1 };
    struct error err;
    if (!io->certify_server)
        request_refuse(request, REFUSAL_CODE_UNSUPPORTED, "this master cannot certify servers");
    else if (io->certify_server(io->context, &claim, &err) < 0)
        request_refuse(request, REFUSAL_CODE_LIMIT, "%s", err.text);
}

#include "agent/link/server_certificate.h"

#include <openssl/x509v3.h>

#include "common/base/log.h"
#include "common/base/text.h"
#include "common/base/units.h"

enum { RENEWAL_MS = HOUR_MS, RENEWAL_AFTER_OMISSION_MS = 5 * MINUTE_MS, RETRY_MS = 10 * SECOND_MS };

struct server_certificate {
    struct server_certificate_owner owner;
    struct credential issued; /* has only a certificate, or is empty */
    char *omission;           /* as last logged: "" for none, and NULL before the first answer */
    struct event *renewal;
};

static void log_change(struct server_certificate *server, bool was_issued, const char *omission)
{
    if (text_equal(server->omission, omission))
        return;
    replace_string(&server->omission, omission);
    if (!was_issued)
        log_info("no server certificate for HTTPS reason=%s", omission);
    else if (*omission)
        log_info("server certificate in use omits=%s", omission);
    else
        log_info("server certificate in use omits=nothing");
}

/* An earlier certificate stays after a refusal, which may be over a passing failure of DNS. */
static void on_answer(void *argument, const Frame *answer)
{
    struct server_certificate *server = argument;
    if (answer && answer->body_case == FRAME_BODY_CERTIFICATE) {
        const char *omission = text_or(answer->certificate->omission, "");
        credential_free(&server->issued);
        credential_read(&server->issued, answer->certificate->pem);
        server->owner.on_change(server->owner.context);
        log_change(server, true, omission);
        event_after(server->renewal, *omission ? RENEWAL_AFTER_OMISSION_MS : RENEWAL_MS);
    } else if (answer && answer->body_case == FRAME_BODY_REFUSAL) {
        RefusalCode code = answer->refusal->code;
        log_change(server, false,
                   code == REFUSAL_CODE_UNSUPPORTED ? "the master is too old to issue one"
                                                    : answer->refusal->message);
        event_after(server->renewal,
                    code == REFUSAL_CODE_LIMIT ? RETRY_MS : RENEWAL_AFTER_OMISSION_MS);
    }
}

/* An agent that is not registered asks when it is again. */
static void on_renewal_due(CALLBACK_OF(argument))
{
    struct server_certificate *server = argument;
    server->owner.ask_master(server->owner.context,
                             FRAME(CERTIFY_SERVER, .certify_server = MSG(Empty)), on_answer,
                             server);
}

struct server_certificate *server_certificate_create(struct event_base *base,
                                                     struct server_certificate_owner owner)
{
    struct server_certificate *server = NEW(struct server_certificate, .owner = owner);
    server->renewal = evtimer_new(base, on_renewal_due, server);
    return server;
}

void server_certificate_destroy(struct server_certificate *server)
{
    if (!server)
        return;
    event_free(server->renewal);
    credential_free(&server->issued);
    free(server->omission);
    free(server);
}

void server_certificate_renew_soon(struct server_certificate *server)
{
    event_after(server->renewal, 0);
}

struct credential server_certificate_apply(const struct server_certificate *server,
                                           const struct credential *own)
{
    struct credential served = *own;
    X509 *issued = server->issued.certificate;
    if (!issued || EVP_PKEY_eq(X509_get0_pubkey(issued), own->key) != 1)
        return served;
    served.certificate = issued;
    /* Callers of both CAs are accepted either way, but `ca` is the one that is sent along. */
    if (own->other_ca && X509_check_issued(own->other_ca, issued) == X509_V_OK) {
        served.ca = own->other_ca;
        served.other_ca = own->ca;
    }
    return served;
}

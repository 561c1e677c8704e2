#include "master/api/agent_requests.h"

#include <stdatomic.h>

#include "common/base/text.h"
#include "common/base/units.h"
#include "common/loop/worker.h"
#include "common/net/guess_limit.h"
#include "master/api/native.h"
#include "master/auth/agent_hosts.h"

enum {
    WRONG_PASSWORDS_AT_ONCE = 100,
    WRONG_PASSWORD_INTERVAL_MS = 100,
    /* HTTPS clients hear of no revocation, so this is short. An agent asks again every hour. */
    SERVER_CERTIFICATE_LIFETIME_MS = 2 * DAY_MS
};

struct agent_requests {
    struct server *server;
    const struct keyring_files *files;
    struct master_hosts *masters;
    struct guess_limit guesses; /* by the agent's hostname */
    struct worker *resolver;
    struct list certifications;
    struct map certifications_by_key;
};

struct certification {
    struct agent_requests *requests;
    struct work_item lookup;
    struct link link;
    atomic_bool is_abandoned;
    uint64_t peer;
    uint64_t request;
    struct identity subject;
    EVP_PKEY *key;
    struct agent_evidence evidence;
};

RefusalCode agent_requests_check_password(void *context, const char *hostname,
                                          const PasswordCheck *check, struct identity *user,
                                          struct error *err)
{
    const struct server *server = context;
    struct guess_limit *guesses = &server->agent_requests->guesses;
    int64_t now_ms = clock_monotonic_ms();
    if (!server->passwords) {
        error_set(err, "the master has no --credentials");
        return REFUSAL_CODE_UNAUTHENTICATED;
    }
    if (!guess_limit_allows(guesses, hostname, now_ms)) {
        error_set(err, "too many wrong passwords have come by way of %s; try again", hostname);
        return REFUSAL_CODE_LIMIT;
    }
    RefusalCode code = passwords_check(server->passwords, check->principal, check->secret,
                                       PASSWORD_AT_AGENT, user, err);
    if (code)
        guess_limit_count(guesses, hostname, now_ms);
    return code;
}

static void look_up(struct work_item *work)
{
    struct certification *job = CONTAINER_OF(work, struct certification, lookup);
    struct agent_evidence *evidence = &job->evidence;
    struct error ignored;
    if (!job->is_abandoned)
        evidence->resolved_count =
            address_resolve(evidence->hostname, 0, evidence->resolved, MAX_RESOLVED, &ignored);
}

/* Fills in `hosts`, which starts as three NULLs, and says in `omission` why any is left out. */
static void choose_hosts(const struct certification *job, const char **hosts, struct buf *omission)
{
    const struct agent_evidence *evidence = &job->evidence;
    const struct master_hosts *masters = job->requests->masters;
    struct error err;
    if (agent_hosts_check_name(evidence, masters, &err) == 0)
        *hosts++ = evidence->hostname;
    else
        buf_puts(omission, err.text);
    if (!evidence->ip || text_equal(evidence->ip, evidence->hostname))
        return;
    if (agent_hosts_check_address(evidence, masters, &err) == 0) {
        *hosts = evidence->ip;
        return;
    }
    buf_separate(omission, ". Also, ");
    buf_puts(omission, err.text);
}

/* The CA is the one that the master shows to HTTPS clients, also during a rotation. */
static void answer(struct certification *job)
{
    struct server *server = job->requests->server;
    const struct credential *ca = &server->keyring->current.ca;
    const char *hosts[3] = { 0 };
    AUTO_BUF struct buf omission = { 0 };
    AUTO_CREDENTIAL struct credential made = { 0 };
    struct error err;
    choose_hosts(job, hosts, &omission);
    job->subject.expires_ms = clock_now().wall_ms + SERVER_CERTIFICATE_LIFETIME_MS;
    if (*hosts)
        made.certificate = certificate_issue_for_server(ca, job->key, &job->subject, hosts, &err);
    if (!made.certificate || certificate_identity(made.certificate, &job->subject, &err) < 0) {
        Refusal *refusal = REFUSAL(FORBIDDEN, *hosts ? err.text : buf_text(&omission));
        master_answer(server->master, job->peer,
                      FRAME(REFUSAL, SET(request, job->request), .refusal = refusal));
        return;
    }
    AUTO_FREE char *pem = credential_to_pem(&made);
    AUTO_FREE char *ca_pem = credential_to_pem(&(struct credential){ .ca = ca->certificate });
    Certificate *certificate = MSG(Certificate, .pem = pem, .ca_pem = ca_pem,
                                   .serial = job->subject.serial, .omission = omission.data);
    master_answer(server->master, job->peer,
                  FRAME(CERTIFICATE, SET(request, job->request), .certificate = certificate));
}

static void on_looked_up(struct work_item *work)
{
    AUTO_FREE struct certification *job = CONTAINER_OF(work, struct certification, lookup);
    struct agent_requests *requests = job->requests;
    list_remove(&job->link);
    map_remove(&requests->certifications_by_key, job->subject.key_digest);
    if (!job->is_abandoned && server_leads(requests->server)) {
        answer(job);
        server_settle_soon(requests->server);
    }
    EVP_PKEY_free(job->key);
    free(job->evidence.hostname);
    free(job->evidence.ip);
}

static struct agent_evidence gather_evidence(const struct agent_requests *requests,
                                             const struct server_claim *claim)
{
    const struct server *server = requests->server;
    struct address source = address_of_peer(stream_fd(native_stream(claim->connection)));
    struct address advertised;
    bool has_ip = claim->ip && address_from_ip(&advertised, claim->ip, 0);
    return (struct agent_evidence){
        .hostname = host_canonical(claim->identity->name),
        .ip = has_ip ? host_canonical(claim->ip) : NULL,
        .source = address_ip(&source),
        .is_named_by_token = claim->identity->is_named_by_token,
        .hostname_is_shared = claim->hostname_is_shared,
        .has_other_masters = server->election != NULL,
        .has_site_ca = requests->files->ca_file != NULL ||
                       !certificate_is_made_by_mezzo(server->keyring->current.ca.certificate),
    };
}

int agent_requests_certify_server(void *context, const struct server_claim *claim,
                                  struct error *err)
{
    struct agent_requests *requests = ((struct server *)context)->agent_requests;
    if (map_get(&requests->certifications_by_key, claim->identity->key_digest))
        return error_set(err, "the master is still looking up the name for an earlier request");
    X509 *shown = SSL_get0_peer_certificate(stream_tls(native_stream(claim->connection)));
    struct certification *job =
        NEW(struct certification, .requests = requests,
            .lookup = { .run = look_up, .done = on_looked_up }, .peer = claim->peer,
            .request = claim->request, .subject = *claim->identity, .key = X509_get_pubkey(shown),
            .evidence = gather_evidence(requests, claim));
    list_append(&requests->certifications, &job->link);
    map_put(&requests->certifications_by_key, job->subject.key_digest, job);
    worker_submit(requests->resolver, &job->lookup);
    return 0;
}

struct agent_requests *agent_requests_create(struct server *server,
                                             const struct keyring_files *files)
{
    return NEW(
        struct agent_requests, .server = server, .files = files,
        .masters = master_hosts_load(server->keyring, files),
        .guesses = { .burst = WRONG_PASSWORDS_AT_ONCE, .interval_ms = WRONG_PASSWORD_INTERVAL_MS },
        .resolver = worker_create(server->base));
}

void agent_requests_note_master(struct agent_requests *requests, const MasterInfo *master)
{
    master_hosts_add(requests->masters, master);
}

void agent_requests_abandon(struct agent_requests *requests)
{
    LIST_EACH (job, &requests->certifications, struct certification, link)
        job->is_abandoned = true;
}

void agent_requests_destroy(struct agent_requests *requests)
{
    if (!requests)
        return;
    agent_requests_abandon(requests);
    worker_destroy(requests->resolver);
    map_free(&requests->certifications_by_key);
    guess_limit_free(&requests->guesses);
    master_hosts_destroy(requests->masters);
    free(requests);
}

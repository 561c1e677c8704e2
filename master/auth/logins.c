#include "master/auth/logins.h"

#include "common/base/system.h"
#include "common/net/certificate.h"
#include "common/net/secret_proof.h"

static RefusalCode check_principal(const struct passwords *passwords, SSL *tls, const Login *login,
                                   struct identity *identity, char proof[DIGEST_TEXT_SIZE],
                                   struct error *err)
{
    const char *digest = passwords_digest(passwords, login->principal);
    bool knows_secret = digest && secret_proof_is_right(tls, digest, PROOF_OF_CALLER, login->proof);
    RefusalCode code = passwords_admit(passwords, login->principal, knows_secret,
                                       PASSWORD_AT_MASTER, identity, err);
    if (!code)
        secret_proof_make(tls, digest, PROOF_OF_MASTER, proof);
    return code;
}

static bool is_principal(const void *passwords, const char *name)
{
    return passwords && passwords_digest(passwords, name);
}

/* Ignores a wrong proof: the peer is most likely a task of another cluster, which gave it that
 * credential. */
static RefusalCode check_run(const struct master *master, const struct passwords *passwords,
                             SSL *tls, const Login *login, struct identity *identity,
                             char proof[DIGEST_TEXT_SIZE], struct error *err)
{
    char secret[DIGEST_TEXT_SIZE];
    char digest[DIGEST_TEXT_SIZE];
    if (!master_run_secret(master, login->run_id, secret)) {
        error_set(err, "the agent of the task whose credential this is has yet to report it");
        return REFUSAL_CODE_UNAVAILABLE;
    }
    digest_bytes(secret, strlen(secret), digest);
    if (!*secret || !secret_proof_is_right(tls, digest, PROOF_OF_CALLER, login->proof))
        return 0;
    secret_proof_make(tls, digest, PROOF_OF_MASTER, proof);
    RefusalCode code = master_identify_run(master, login->run_id, identity, err);
    if (code || !*identity->principal || is_principal(passwords, identity->principal))
        return code;
    error_set(err,
              "the task whose credential this is was launched by the principal '%s', which is "
              "no longer in the master's --credentials",
              identity->principal);
    return REFUSAL_CODE_UNAUTHENTICATED;
}

void logins_close_removed(struct master *master, const struct passwords *passwords)
{
    master_review_principals(master, is_principal, passwords, clock_now());
}

RefusalCode logins_check(const struct master *master, const struct passwords *passwords, SSL *tls,
                         const Login *login, struct identity *identity,
                         char proof[DIGEST_TEXT_SIZE], struct error *err)
{
    if (login->principal && passwords)
        return check_principal(passwords, tls, login, identity, proof, err);
    return login->run_id ? check_run(master, passwords, tls, login, identity, proof, err) : 0;
}

#include "common/net/tls.h"

#include <openssl/err.h>
#include <openssl/x509v3.h>
#include <pthread.h>

#include "common/base/system.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "common/net/frames.h"

enum { MAX_CHAIN_BYTES = 32 << 10 };

static const unsigned char SERVED[] = "\7" FRAMES_ALPN "\10" HTTP_ALPN;

/* A client's context has the name that it asks for. A server's has the name that `other` serves. */
struct ca_choice {
    char *server_name;
    SSL_CTX *other;
};

static int choice_index;

static void free_choice(void *context UNUSED, void *pointer, CRYPTO_EX_DATA *data UNUSED,
                        int index UNUSED, long number UNUSED, void *argument UNUSED)
{
    struct ca_choice *choice = pointer;
    if (!choice)
        return;
    SSL_CTX_free(choice->other);
    free(choice->server_name);
    free(choice);
}

static void register_choice(void)
{
    choice_index = SSL_CTX_get_ex_new_index(0, NULL, NULL, NULL, free_choice);
}

static void set_choice(SSL_CTX *context, const char *ca_digest, SSL_CTX *other)
{
    SSL_CTX_set_ex_data(context, choice_index,
                        NEW(struct ca_choice, .other = other,
                            .server_name = xasprintf("%.32s.ca.mezzo.invalid", ca_digest)));
}

static int choose_context(SSL *tls, int *alert UNUSED, void *argument UNUSED)
{
    const struct ca_choice *choice = SSL_CTX_get_ex_data(SSL_get_SSL_CTX(tls), choice_index);
    if (choice &&
        text_equal(SSL_get_servername(tls, TLSEXT_NAMETYPE_host_name), choice->server_name))
        SSL_set_SSL_CTX(tls, choice->other);
    return SSL_TLSEXT_ERR_NOACK;
}

void tls_ask_for_ca(SSL_CTX *client, const char *digest)
{
    set_choice(client, digest, NULL);
}

void tls_serve_also(SSL_CTX *server, SSL_CTX *other, const X509 *ca)
{
    char digest[DIGEST_TEXT_SIZE];
    digest_certificate(ca, digest);
    set_choice(server, digest, other);
    SSL_CTX_set_tlsext_servername_callback(server, choose_context);
}

static int defer_verification(X509_STORE_CTX *chain UNUSED, void *context UNUSED)
{
    return 1;
}

static int choose_protocol(SSL *tls UNUSED, const unsigned char **chosen, unsigned char *length,
                           const unsigned char *offered, unsigned offered_length,
                           void *context UNUSED)
{
    unsigned char *match = NULL;
    if (SSL_select_next_proto(&match, length, SERVED, sizeof(SERVED) - 1, offered,
                              offered_length) != OPENSSL_NPN_NEGOTIATED)
        return SSL_TLSEXT_ERR_ALERT_FATAL;
    *chosen = match;
    return SSL_TLSEXT_ERR_OK;
}

static bool use_credential(SSL_CTX *context, const struct credential *credential)
{
    return SSL_CTX_use_certificate(context, credential->certificate) &&
           SSL_CTX_use_PrivateKey(context, credential->key) &&
           X509_STORE_add_cert(SSL_CTX_get_cert_store(context), credential->ca);
}

static SSL_CTX *create_context(const SSL_METHOD *method, const struct credential *credential,
                               struct error *err)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, register_choice);
    SSL_CTX *context = SSL_CTX_new(method);
    if (!context || (credential && !use_credential(context, credential))) {
        error_set(err, "set up TLS: %s",
                  text_or(ERR_reason_error_string(ERR_get_error()), "unknown cause"));
        SSL_CTX_free(context);
        return NULL;
    }
    SSL_CTX_set_min_proto_version(context, TLS1_3_VERSION);
    /* Left to the system's configuration, a handshake can take four times as long. */
    SSL_CTX_set1_groups_list(context, "X25519:P-256");
    SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS | SSL_MODE_NO_AUTO_CHAIN |
                                  SSL_MODE_ENABLE_PARTIAL_WRITE |
                                  SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
    /* Frames and HTTP carry their own lengths, so truncation is noticed there. */
    SSL_CTX_set_options(context, SSL_OP_IGNORE_UNEXPECTED_EOF);
    SSL_CTX_set_read_ahead(context, 1); /* otherwise each record costs two reads */
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_num_tickets(context, 0);
    SSL_CTX_set_max_cert_list(context, MAX_CHAIN_BYTES);
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER, NULL);
    SSL_CTX_set_cert_verify_callback(context, defer_verification, NULL);
    return context;
}

SSL_CTX *tls_server_context(const struct credential *credential, struct error *err)
{
    SSL_CTX *context = create_context(TLS_server_method(), credential, err);
    if (!context)
        return NULL;
    /* A new agent has only the CA's digest, so the CA itself is sent too. */
    SSL_CTX_add1_chain_cert(context, credential->ca);
    /* Naming it also keeps a browser from offering its user's other certificates. */
    SSL_CTX_add_client_CA(context, credential->ca);
    if (credential->other_ca) {
        X509_STORE_add_cert(SSL_CTX_get_cert_store(context), credential->other_ca);
        SSL_CTX_add_client_CA(context, credential->other_ca);
    }
    SSL_CTX_set_alpn_select_cb(context, choose_protocol, NULL);
    return context;
}

SSL_CTX *tls_client_context(const struct credential *credential, struct error *err)
{
    SSL_CTX *context = create_context(TLS_client_method(), credential, err);
    if (context && credential) {
        char digest[DIGEST_TEXT_SIZE];
        digest_certificate(credential->ca, digest);
        tls_ask_for_ca(context, digest);
    }
    return context;
}

SSL *tls_new_client(SSL_CTX *context, const char *protocol)
{
    AUTO_FREE char *offer = xasprintf("%c%s", (char)strlen(protocol), protocol);
    SSL *tls = SSL_new(context);
    if (!tls ||
        SSL_set_alpn_protos(tls, (const unsigned char *)offer, (unsigned)strlen(offer)) != 0)
        abort(); /* out of memory */
    const struct ca_choice *choice = SSL_CTX_get_ex_data(context, choice_index);
    if (choice)
        SSL_set_tlsext_host_name(tls, choice->server_name);
    SSL_set_connect_state(tls);
    return tls;
}

bool tls_chose_frames(const SSL *tls)
{
    const unsigned char *name = NULL;
    unsigned length = 0;
    SSL_get0_alpn_selected(tls, &name, &length);
    return length == strlen(FRAMES_ALPN) && memcmp(name, FRAMES_ALPN, length) == 0;
}

static int explain_verify_error(int problem, X509 *failed, struct error *err)
{
    switch (problem) {
    case X509_V_ERR_CERT_HAS_EXPIRED:
        return error_set(
            err, "%s expired at %s, and the clock of the host that checked it reads %s",
            X509_check_ca(failed) ? "its CA" : "it",
            format_time(certificate_expiry_ms(failed)).text, format_time(clock_now().wall_ms).text);
    case X509_V_ERR_CERT_NOT_YET_VALID:
        return error_set(err, "it is not valid yet; check the clocks of both machines");
    case X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT:
    case X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT_LOCALLY:
    case X509_V_ERR_DEPTH_ZERO_SELF_SIGNED_CERT:
    case X509_V_ERR_CERT_SIGNATURE_FAILURE:
        return error_set(err, "it was not issued by this cluster's CA; if the CA has been "
                              "replaced, ask an operator for a new client file or join token");
    default:
        return error_set(err, "%s", X509_verify_cert_error_string(problem));
    }
}

/* Mezzo never dates a certificate ahead on purpose, so such a date only shows that the clock was
 * wrong when it was made. */
static int allow_early_use(int is_good, X509_STORE_CTX *chain)
{
    return is_good || (X509_STORE_CTX_get_error(chain) == X509_V_ERR_CERT_NOT_YET_VALID &&
                       certificate_is_made_by_mezzo(X509_STORE_CTX_get_current_cert(chain)));
}

static int allow_expired_agent(int is_good, X509_STORE_CTX *chain)
{
    X509 *certificate = X509_STORE_CTX_get_current_cert(chain);
    struct identity identity;
    struct error ignored;
    return allow_early_use(is_good, chain) ||
           (X509_STORE_CTX_get_error(chain) == X509_V_ERR_CERT_HAS_EXPIRED &&
            certificate_is_made_by_mezzo(certificate) &&
            certificate_identity(certificate, &identity, &ignored) == 0 &&
            identity.kind == IDENTITY_AGENT);
}

/* The CA must have signed the certificate itself, but may be an intermediate of the site's.
 * `issuer`, unless it is NULL, gets the digest of that CA's key. */
static int verify(X509_STORE *trusted, X509 *certificate, const char *purpose,
                  X509_STORE_CTX_verify_cb allow, char *issuer, struct error *err)
{
    X509_STORE_CTX *chain = X509_STORE_CTX_new();
    X509_STORE_CTX_init(chain, trusted, certificate, NULL);
    X509_STORE_CTX_set_default(chain, purpose);
    X509_STORE_CTX_set_flags(chain, X509_V_FLAG_PARTIAL_CHAIN);
    X509_STORE_CTX_set_verify_cb(chain, allow);
    int result = 0;
    if (X509_verify_cert(chain) != 1) {
        X509 *failed = X509_STORE_CTX_get_current_cert(chain);
        result = explain_verify_error(X509_STORE_CTX_get_error(chain),
                                      failed ? failed : certificate, err);
    } else if (issuer) {
        STACK_OF(X509) *path = X509_STORE_CTX_get0_chain(chain);
        digest_key(X509_get0_pubkey(sk_X509_value(path, sk_X509_num(path) - 1)), issuer);
    }
    X509_STORE_CTX_free(chain);
    return result;
}

static int verify_server(X509 *ca, X509 *certificate, struct error *err)
{
    X509_STORE *trusted = X509_STORE_new();
    X509_STORE_add_cert(trusted, ca);
    int result = verify(trusted, certificate, "ssl_server", allow_early_use, NULL, err);
    X509_STORE_free(trusted);
    return result;
}

static X509_STORE *trusted_by(const SSL *tls)
{
    return SSL_CTX_get_cert_store(SSL_get_SSL_CTX(tls));
}

static int identify(SSL *tls, X509_STORE_CTX_verify_cb allow, struct identity *identity,
                    struct error *err)
{
    X509 *certificate = SSL_get0_peer_certificate(tls);
    *identity = (struct identity){ 0 };
    if (!certificate)
        return 0;
    char issuer[DIGEST_TEXT_SIZE];
    if (verify(trusted_by(tls), certificate, "ssl_client", allow, issuer, err) < 0)
        return error_wrap(err, "the certificate is refused");
    if (certificate_identity(certificate, identity, err) < 0)
        return -1;
    memcpy(identity->issuer, issuer, sizeof(issuer));
    return identity->kind == IDENTITY_MASTER
               ? error_set(err, "a master's certificate cannot be used to call")
               : 0;
}

int tls_identify_client(SSL *tls, struct identity *identity, struct error *err)
{
    return identify(tls, allow_early_use, identity, err);
}

int tls_identify_client_or_expired_agent(SSL *tls, struct identity *identity, struct error *err)
{
    return identify(tls, allow_expired_agent, identity, err);
}

static int verify_by_pin(SSL *tls, X509 *certificate, const char *pin, struct error *err)
{
    STACK_OF(X509) *chain = SSL_get_peer_cert_chain(tls);
    for (int i = 0; i < sk_X509_num(chain); i++) {
        char digest[DIGEST_TEXT_SIZE];
        digest_certificate(sk_X509_value(chain, i), digest);
        if (text_equal(digest, pin))
            return verify_server(sk_X509_value(chain, i), certificate, err);
    }
    return error_set(
        err,
        "its CA is not the one that the join token names, so the token is for another cluster, or "
        "from before the CA was replaced; make a new one with `masterctl token create`");
}

int tls_check_master(SSL *tls, const char *host, const char *pin, struct error *err)
{
    X509 *certificate = SSL_get0_peer_certificate(tls);
    struct identity identity;
    if (!certificate)
        return error_set(err, "the server there is not a Mezzo master");
    int result =
        *pin ? verify_by_pin(tls, certificate, pin, err)
             : verify(trusted_by(tls), certificate, "ssl_server", allow_early_use, NULL, err);
    if (result < 0)
        return error_wrap(err, "the master's certificate is not trusted");
    if (certificate_identity(certificate, &identity, err) == 0)
        return identity.kind == IDENTITY_MASTER
                   ? 0
                   : error_set(err, "the server's certificate is not a master's");
    if (!host)
        return error_set(err,
                         "a master that is found through ZooKeeper needs the name "
                         "mezzo:master:HOSTNAME in its certificate; or give a list of masters");
    if (!certificate_is_for_host(certificate, host))
        return error_set(err, "the master's certificate is not for the name %s", host);
    return 0;
}

int tls_check_own_certificate(const struct credential *credential, struct error *err)
{
    return verify_server(credential->ca, credential->certificate, err);
}

#include "master/api/keyring.h"

#include <unistd.h>

#include "common/base/file.h"
#include "common/base/log.h"
#include "common/base/system.h"
#include "common/base/text.h"
#include "common/net/proof.h"
#include "common/net/token.h"

#define CA_LIFETIME_MS (20 * 365LL * DAY_MS)
#define OWN_LIFETIME_MS (365LL * DAY_MS)

int keyring_read_pair(struct credential *credential, const char *certificate, const char *key,
                      struct error *err)
{
    if (credential_read_file(credential, certificate, err) < 0 ||
        credential_read_file(credential, key, err) < 0)
        return -1;
    /* Whatever followed the first certificate in the file is of no use here. */
    struct credential pair = { credential->key, credential->certificate, credential->certificate };
    X509_free(credential->ca);
    credential->ca = NULL;
    return credential_check(&pair, err) < 0 ? error_wrap(err, "%s and %s", certificate, key) : 0;
}

static int write_certificate(X509 *certificate, const char *path, struct error *err)
{
    AUTO_FREE char *pem = credential_to_pem(&(struct credential){ .certificate = certificate });
    return file_replace(path, pem, 0644, err);
}

/* The certificate last: a pair counts as made only once that file exists. */
static int write_pair(const struct credential *credential, const char *certificate, const char *key,
                      struct error *err)
{
    AUTO_FREE char *key_pem = credential_to_pem(&(struct credential){ .key = credential->key });
    return file_replace(key, key_pem, 0600, err) < 0
               ? -1
               : write_certificate(credential->certificate, certificate, err);
}

static bool is_valid_today(const X509 *certificate)
{
    int64_t now_ms = clock_now().wall_ms;
    return certificate_start_ms(certificate) <= now_ms &&
           now_ms < certificate_expiry_ms(certificate);
}

/* With the same key and name, so that all that the CA has signed stays good. */
static int redate_ca(struct credential *ca, const char *path, const char *former_path,
                     struct error *err)
{
    if (write_certificate(ca->certificate, former_path, err) < 0)
        return -1;
    int64_t expires_ms = clock_now().wall_ms + CA_LIFETIME_MS;
    expires_ms = MAX(expires_ms, certificate_expiry_ms(ca->certificate));
    X509_free(ca->certificate);
    ca->certificate = certificate_make_ca(ca->key, expires_ms);
    log_warn("certificate authority signed again path=%s reason=it is not valid today, by this "
             "host's clock",
             path);
    return write_certificate(ca->certificate, path, err);
}

static int load_ca(struct keyring *keyring, const struct keyring_files *files, struct error *err)
{
    struct credential *ca = &keyring->ca;
    if (files->ca_file)
        return keyring_read_pair(ca, files->ca_file, files->ca_key_file, err);
    AUTO_FREE char *certificate = xasprintf("%s/tls/ca.pem", files->work_dir);
    AUTO_FREE char *former = xasprintf("%s/tls/former-ca.pem", files->work_dir);
    AUTO_FREE char *key = xasprintf("%s/tls/ca.key", files->work_dir);
    if (access(certificate, F_OK) < 0) {
        ca->key = key_generate();
        ca->certificate = certificate_make_ca(ca->key, clock_now().wall_ms + CA_LIFETIME_MS);
        log_info("certificate authority created path=%s", certificate);
        return write_pair(ca, certificate, key, err);
    }
    if (keyring_read_pair(ca, certificate, key, err) < 0)
        return -1;
    if (certificate_is_made_by_mezzo(ca->certificate) && !is_valid_today(ca->certificate) &&
        redate_ca(ca, certificate, former, err) < 0)
        return -1;
    return access(former, F_OK) == 0 ? credential_read_file(&keyring->former_ca, former, err) : 0;
}

static void set_issuer(struct credential *own, const struct credential *ca)
{
    X509_up_ref(ca->certificate);
    own->ca = ca->certificate;
}

static bool is_still_good(const struct credential *own, const char *hostname)
{
    struct identity identity;
    struct error ignored;
    return tls_check_own_certificate(own, &ignored) == 0 &&
           certificate_identity(own->certificate, &identity, &ignored) == 0 &&
           text_equal(identity.name, hostname) && is_valid_today(own->certificate) &&
           clock_now().wall_ms < certificate_expiry_ms(own->certificate) - OWN_LIFETIME_MS / 2;
}

static int load_or_issue_own(struct keyring *keyring, const struct keyring_files *files,
                             struct error *err)
{
    struct credential *own = &keyring->own;
    AUTO_FREE char *certificate = xasprintf("%s/tls/master.pem", files->work_dir);
    AUTO_FREE char *key = xasprintf("%s/tls/master.key", files->work_dir);
    bool found = keyring_read_pair(own, certificate, key, err) == 0;
    if (found)
        set_issuer(own, &keyring->ca);
    if (found && is_still_good(own, files->hostname))
        return 0;

    struct identity subject = identity_of(IDENTITY_MASTER, files->hostname);
    subject.expires_ms = clock_now().wall_ms + OWN_LIFETIME_MS;
    /* It may be now that the clock is wrong, and behind. */
    if (found)
        subject.expires_ms = MAX(subject.expires_ms, certificate_expiry_ms(own->certificate));
    credential_free(own);
    set_issuer(own, &keyring->ca);
    own->key = key_generate();
    own->certificate = certificate_issue(&keyring->ca, own->key, &subject, err);
    return own->certificate ? write_pair(own, certificate, key, err) : -1;
}

static int load_own(struct keyring *keyring, const struct keyring_files *files, struct error *err)
{
    if (!files->cert_file)
        return load_or_issue_own(keyring, files, err);
    if (keyring_read_pair(&keyring->own, files->cert_file, files->key_file, err) < 0)
        return -1;
    set_issuer(&keyring->own, &keyring->ca);
    return 0;
}

int keyring_load(struct keyring *keyring, const struct keyring_files *files, struct error *err)
{
    AUTO_FREE char *directory = xasprintf("%s/tls", files->work_dir);
    if (make_directories(directory, 0755, err) < 0 || load_ca(keyring, files, err) < 0 ||
        load_own(keyring, files, err) < 0)
        return -1;
    if (tls_check_own_certificate(&keyring->own, err) < 0)
        return error_wrap(err, "agents would not trust the master's certificate");
    AUTO_FREE char *pem = credential_to_pem(&(struct credential){ .key = keyring->ca.key });
    keyed_digest("the secrets of runs", pem, strlen(pem), keyring->run_key);
    keyed_digest("the state in ZooKeeper", pem, strlen(pem), keyring->shared_state_key);
    return 0;
}

void keyring_free(struct keyring *keyring)
{
    credential_free(&keyring->ca);
    credential_free(&keyring->former_ca);
    credential_free(&keyring->own);
}

static char *create_token(void *context, struct arena *arena)
{
    const struct keyring *keyring = context;
    AUTO_FREE char *token = token_create(keyring->ca.certificate);
    return arena_strdup(arena, token);
}

static void digest_token(const char *token, char digest[DIGEST_TEXT_SIZE])
{
    digest_bytes(token, strlen(token), digest);
}

static Certificate *issue(void *context, ProtobufCBinaryData public_key, struct identity *subject,
                          struct arena *arena, struct error *err)
{
    const struct keyring *keyring = context;
    AUTO_CREDENTIAL struct credential made = { .key = key_from_public_der(public_key, err) };
    made.certificate = made.key ? certificate_issue(&keyring->ca, made.key, subject, err) : NULL;
    if (!made.certificate || certificate_identity(made.certificate, subject, err) < 0)
        return NULL;
    AUTO_FREE char *pem =
        credential_to_pem(&(struct credential){ .certificate = made.certificate });
    AUTO_FREE char *ca_pem =
        credential_to_pem(&(struct credential){ .certificate = keyring->ca.certificate });
    return ARENA_MSG(arena, Certificate, .pem = arena_strdup(arena, pem),
                     .ca_pem = arena_strdup(arena, ca_pem),
                     .serial = arena_strdup(arena, subject->serial));
}

static void run_secret(void *context, const char *subject, char secret[DIGEST_TEXT_SIZE])
{
    const struct keyring *keyring = context;
    keyed_digest(keyring->run_key, subject, strlen(subject), secret);
}

struct authority keyring_authority(struct keyring *keyring)
{
    return (struct authority){ keyring, create_token, digest_token, issue, run_secret };
}

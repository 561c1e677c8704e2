#include "master/auth/keyring.h"

#include <pthread.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/base/log.h"
#include "common/base/system.h"
#include "common/base/text.h"
#include "common/net/secret_proof.h"
#include "master/auth/shared_keys.h"

#define CA_LIFETIME_MS (20 * 365LL * DAY_MS)
#define OWN_LIFETIME_MS (365LL * DAY_MS)

/* A worker may be reloading while the loop takes a step of a rotation. */
static pthread_mutex_t files_lock = PTHREAD_MUTEX_INITIALIZER;

static char *tls_path(const struct keyring_files *files, const char *name)
{
    return xasprintf("%s/tls/%s", files->work_dir, name);
}

static void remove_file(const struct keyring_files *files, const char *name)
{
    AUTO_FREE char *path = tls_path(files, name);
    unlink(path);
}

int keyring_read_pair(struct credential *credential, const char *certificate, const char *key,
                      struct error *err)
{
    if (credential_read_file(credential, certificate, err) < 0 ||
        credential_read_file(credential, key, err) < 0)
        return -1;
    /* Whatever followed the first certificate in the file is of no use here. */
    struct credential pair = { .key = credential->key,
                               .certificate = credential->certificate,
                               .ca = credential->certificate };
    X509_free(credential->ca);
    credential->ca = NULL;
    return credential_check(&pair, err) < 0 ? error_wrap(err, "%s and %s", certificate, key) : 0;
}

static int write_certificate(X509 *certificate, const char *path, struct error *err)
{
    AUTO_FREE char *pem = credential_to_pem(&(struct credential){ .certificate = certificate });
    return file_replace(path, pem, 0644, err);
}

/* Writes the certificate last, because a pair counts as made only once that file exists. */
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

/* Signs the CA again with the same key and name, so that all that it has signed stays valid. */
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

static int make_ca(struct credential *ca, const char *certificate, const char *key,
                   struct error *err)
{
    ca->key = key_generate();
    ca->certificate = certificate_make_ca(ca->key, clock_now().wall_ms + CA_LIFETIME_MS);
    log_info("certificate authority created path=%s", certificate);
    return write_pair(ca, certificate, key, err);
}

static int load_ca(struct issuer *issuer, const struct keyring_files *files, struct error *err)
{
    struct credential *ca = &issuer->ca;
    if (files->ca_file)
        return keyring_read_pair(ca, files->ca_file, files->ca_key_file, err);
    AUTO_FREE char *certificate = tls_path(files, "ca.pem");
    AUTO_FREE char *former = tls_path(files, "former-ca.pem");
    AUTO_FREE char *key = tls_path(files, "ca.key");
    if (access(certificate, F_OK) < 0)
        return make_ca(ca, certificate, key, err);
    if (keyring_read_pair(ca, certificate, key, err) < 0)
        return -1;
    if (certificate_is_made_by_mezzo(ca->certificate) && !is_valid_today(ca->certificate) &&
        redate_ca(ca, certificate, former, err) < 0)
        return -1;
    return access(former, F_OK) == 0 ? credential_read_file(&issuer->former_ca, former, err) : 0;
}

static void set_issuer(struct credential *own, const struct credential *ca)
{
    X509_up_ref(ca->certificate);
    own->ca = ca->certificate;
}

static bool is_still_good(const struct credential *own, const struct keyring_files *files)
{
    struct identity identity;
    struct error ignored;
    return tls_check_own_certificate(own, &ignored) == 0 &&
           certificate_identity(own->certificate, &identity, &ignored) == 0 &&
           text_equal(identity.name, files->hostname) &&
           certificate_is_for_host(own->certificate, files->ip) &&
           is_valid_today(own->certificate) &&
           clock_now().wall_ms < certificate_expiry_ms(own->certificate) - OWN_LIFETIME_MS / 2;
}

static int issue_own(struct issuer *issuer, const struct keyring_files *files,
                     int64_t least_expiry_ms, struct error *err)
{
    struct credential *own = &issuer->own;
    struct identity subject = identity_of(IDENTITY_MASTER, files->hostname);
    const char *const hosts[] = { files->ip, NULL };
    subject.expires_ms = MAX(clock_now().wall_ms + OWN_LIFETIME_MS, least_expiry_ms);
    credential_free(own);
    set_issuer(own, &issuer->ca);
    own->key = key_generate();
    own->certificate = certificate_issue_for_server(&issuer->ca, own->key, &subject, hosts, err);
    return own->certificate ? 0 : -1;
}

static int load_or_issue_own(struct issuer *issuer, const struct keyring_files *files,
                             struct error *err)
{
    struct credential *own = &issuer->own;
    AUTO_FREE char *certificate = tls_path(files, "master.pem");
    AUTO_FREE char *key = tls_path(files, "master.key");
    bool found = keyring_read_pair(own, certificate, key, err) == 0;
    if (found)
        set_issuer(own, &issuer->ca);
    if (found && is_still_good(own, files))
        return 0;
    /* The new certificate lasts at least as long as the old, in case the clock is behind now. */
    int64_t least_expiry_ms = found ? certificate_expiry_ms(own->certificate) : 0;
    return issue_own(issuer, files, least_expiry_ms, err) < 0
               ? -1
               : write_pair(own, certificate, key, err);
}

static int load_own(struct issuer *issuer, const struct keyring_files *files, struct error *err)
{
    if (!files->cert_file)
        return load_or_issue_own(issuer, files, err);
    if (keyring_read_pair(&issuer->own, files->cert_file, files->key_file, err) < 0)
        return -1;
    set_issuer(&issuer->own, &issuer->ca);
    if (!certificate_is_for_host(issuer->own.certificate, files->ip))
        log_warn("--cert_file is not for the advertised address ip=%s effect=an HTTPS client that "
                 "follows `leader` refuses it remedy=have the address added to the certificate",
                 files->ip);
    return 0;
}

static void derive_keys(struct issuer *issuer)
{
    AUTO_FREE char *pem = credential_to_pem(&(struct credential){ .key = issuer->ca.key });
    keyed_digest("the secrets of runs", pem, strlen(pem), issuer->run_key);
    keyed_digest("the state in ZooKeeper", pem, strlen(pem), issuer->shared_state_key);
}

static void issuer_free(struct issuer *issuer)
{
    credential_free(&issuer->ca);
    credential_free(&issuer->former_ca);
    credential_free(&issuer->own);
    *issuer = (struct issuer){ 0 };
}

/* ---- The next CA, and retired ones */

static char *retirement_path(const struct keyring_files *files, const struct credential *ca)
{
    char digest[DIGEST_TEXT_SIZE];
    digest_key(ca->key, digest);
    return xasprintf("%s/tls/retired-ca-%.12s.pem", files->work_dir, digest);
}

static bool was_retired(const struct keyring_files *files, const struct credential *ca)
{
    AUTO_FREE char *path = retirement_path(files, ca);
    return access(path, F_OK) == 0;
}

/* The master cannot change the site's files, so it ignores them once their CA is retired. */
static struct keyring_files files_in_force(const struct keyring_files *files)
{
    AUTO_CREDENTIAL struct credential ca = { 0 };
    struct error reported_later;
    if (!files->ca_file ||
        keyring_read_pair(&ca, files->ca_file, files->ca_key_file, &reported_later) < 0 ||
        !was_retired(files, &ca))
        return *files;
    return (struct keyring_files){ .work_dir = files->work_dir,
                                   .hostname = files->hostname,
                                   .ip = files->ip };
}

/* Leaves `ca` empty if there is none. */
static int read_next_ca(struct credential *ca, const struct keyring_files *files, struct error *err)
{
    AUTO_FREE char *certificate = tls_path(files, "next-ca.pem");
    AUTO_FREE char *key = tls_path(files, "next-ca.key");
    return access(certificate, F_OK) < 0 ? 0 : keyring_read_pair(ca, certificate, key, err);
}

static int install_ca(const struct credential *ca, const struct keyring_files *files,
                      struct error *err)
{
    AUTO_FREE char *certificate = tls_path(files, "ca.pem");
    AUTO_FREE char *key = tls_path(files, "ca.key");
    remove_file(files, "former-ca.pem");
    return write_pair(ca, certificate, key, err);
}

static void remove_next_ca(const struct keyring_files *files)
{
    remove_file(files, "next-ca.pem");
    remove_file(files, "next-ca.key");
}

/* Finishes an install_ca that a crash interrupted between its two files. */
static int complete_install(const struct credential *next, const struct keyring_files *files,
                            struct error *err)
{
    AUTO_CREDENTIAL struct credential found = { 0 };
    AUTO_FREE char *key = tls_path(files, "ca.key");
    if (!next->key || credential_read_file(&found, key, err) < 0 || !found.key ||
        EVP_PKEY_eq(found.key, next->key) != 1)
        return 0;
    return install_ca(next, files, err);
}

/* Takes a next CA that has been read into use, or discards it if it is the current or a retired
 * one. The master's certificate from it is kept in memory only. */
static int accept_next(struct keyring *keyring, const struct keyring_files *files,
                       struct error *err)
{
    struct issuer *next = &keyring->next;
    if (EVP_PKEY_eq(next->ca.key, keyring->current.ca.key) == 1 || was_retired(files, &next->ca)) {
        issuer_free(next);
        remove_next_ca(files);
        return 0;
    }
    if (issue_own(next, files, 0, err) < 0 || tls_check_own_certificate(&next->own, err) < 0)
        return error_wrap(err, "tls/next-ca.pem cannot serve as a CA");
    derive_keys(next);
    digest_key(next->ca.key, keyring->names.next);
    return 0;
}

static int find_or_make_next(struct keyring *keyring, const struct keyring_files *files,
                             struct error *err)
{
    struct credential *ca = &keyring->next.ca;
    if (read_next_ca(ca, files, err) < 0 || (ca->key && accept_next(keyring, files, err) < 0))
        return -1;
    if (ca->key)
        return 0;
    AUTO_FREE char *certificate = tls_path(files, "next-ca.pem");
    AUTO_FREE char *key = tls_path(files, "next-ca.key");
    if (files->ca_file)
        return error_set(err,
                         "this master has the site's own CA (--ca_file), so put a new one, with "
                         "a new key, in %s and %s",
                         certificate, key);
    return make_ca(ca, certificate, key, err) < 0 ? -1 : accept_next(keyring, files, err);
}

int keyring_prepare_next(struct keyring *keyring, const struct keyring_files *files,
                         struct error *err)
{
    if (*keyring->names.next)
        return 0;
    if (files->cert_file && !files->ca_file)
        return error_set(err, "the old CA has signed --cert_file; restart the master without it");
    pthread_mutex_lock(&files_lock);
    int result = find_or_make_next(keyring, files, err);
    pthread_mutex_unlock(&files_lock);
    if (result < 0)
        issuer_free(&keyring->next);
    return result;
}

/* Removes the next CA's files last, so that after a failure the stored rotation leads here
 * again. */
static void retire_current(struct keyring *keyring, const struct keyring_files *files)
{
    AUTO_FREE char *retired = retirement_path(files, &keyring->current.ca);
    struct error err;
    pthread_mutex_lock(&files_lock);
    if (install_ca(&keyring->next.ca, files, &err) < 0 ||
        write_certificate(keyring->current.ca.certificate, retired, &err) < 0)
        log_error("new CA not installed reason=%s effect=the next reload tries again", err.text);
    else
        remove_next_ca(files);
    pthread_mutex_unlock(&files_lock);
    issuer_free(&keyring->current);
    *keyring = (struct keyring){ .current = keyring->next };
    digest_key(keyring->current.ca.key, keyring->names.current);
    log_info("old CA retired path=%s", retired);
}

bool keyring_apply_rotation(struct keyring *keyring, const struct keyring_files *files,
                            const RotationRow *rotation)
{
    if (!text_equal(rotation->new_ca, keyring->names.next))
        return false;
    if (rotation->has_finished_ms) {
        retire_current(keyring, files);
        return true;
    }
    if (!rotation->has_old_runs_until_ms || keyring->names.next_signs)
        return false;
    keyring->names.next_signs = true;
    log_info("new CA signs from now on");
    return true;
}

/* ---- The whole keyring */

static int load(struct keyring *keyring, const struct keyring_files *given, struct error *err)
{
    struct issuer *current = &keyring->current;
    struct keyring_files files = files_in_force(given);
    if (files.ca_file != given->ca_file)
        log_warn("--ca_file names a retired CA effect=tls/ca.pem is used instead remedy=point "
                 "--ca_file, and any --cert_file, at the new one's files");
    AUTO_FREE char *directory = xasprintf("%s/tls", files.work_dir);
    if (make_directories(directory, 0755, err) < 0 ||
        read_next_ca(&keyring->next.ca, &files, err) < 0 ||
        complete_install(&keyring->next.ca, &files, err) < 0 || load_ca(current, &files, err) < 0 ||
        load_own(current, &files, err) < 0)
        return -1;
    if (tls_check_own_certificate(&current->own, err) < 0)
        return error_wrap(err, "agents would not trust the master's certificate");
    derive_keys(current);
    digest_key(current->ca.key, keyring->names.current);
    return keyring->next.ca.key ? accept_next(keyring, &files, err) : 0;
}

int keyring_load(struct keyring *keyring, const struct keyring_files *files, struct error *err)
{
    pthread_mutex_lock(&files_lock);
    int result = load(keyring, files, err);
    pthread_mutex_unlock(&files_lock);
    return result;
}

void keyring_free(struct keyring *keyring)
{
    issuer_free(&keyring->current);
    issuer_free(&keyring->next);
}

static void print_zk_credentials(struct issuer *issuer)
{
    derive_keys(issuer);
    AUTO_FREE char *credentials = shared_key_credentials(issuer->shared_state_key);
    puts(credentials);
}

int keyring_print_zk_credentials(const struct keyring_files *given, struct error *err)
{
    AUTO(keyring_free) struct keyring keyring = { 0 };
    struct keyring_files files = files_in_force(given);
    AUTO_FREE char *certificate = tls_path(&files, "ca.pem");
    AUTO_FREE char *key = tls_path(&files, "ca.key");
    if (keyring_read_pair(&keyring.current.ca, text_or(files.ca_file, certificate),
                          text_or(files.ca_key_file, key), err) < 0 ||
        read_next_ca(&keyring.next.ca, &files, err) < 0)
        return -1;
    print_zk_credentials(&keyring.current);
    if (keyring.next.ca.key)
        print_zk_credentials(&keyring.next);
    return 0;
}

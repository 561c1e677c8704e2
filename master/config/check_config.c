#include "master/config/check_config.h"

#include <libgen.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/base/system.h"
#include "common/base/units.h"
#include "master/auth/passwords.h"

/* Leaves `ca` empty if the master would make one at its start. */
static int read_ca(struct credential *ca, const struct master_options *options, struct error *err)
{
    const struct keyring_files *files = &options->files;
    AUTO_FREE char *certificate = xasprintf("%s/tls/ca.pem", options->daemon.work_dir);
    AUTO_FREE char *key = xasprintf("%s/tls/ca.key", options->daemon.work_dir);
    if (files->ca_file) {
        if (keyring_read_pair(ca, files->ca_file, files->ca_key_file, err) < 0)
            return error_in_flag(err, "ca_file");
        return 0;
    }
    return access(certificate, F_OK) == 0 ? keyring_read_pair(ca, certificate, key, err) : 0;
}

/* Reads the site's server certificate. Without one, it issues a throwaway as the master would. */
static int get_own(struct credential *own, const struct credential *ca,
                   const struct master_options *options, struct error *err)
{
    const struct keyring_files *files = &options->files;
    if (files->cert_file) {
        if (keyring_read_pair(own, files->cert_file, files->key_file, err) < 0)
            return error_in_flag(err, "cert_file");
        return 0;
    }
    struct identity subject = identity_of(IDENTITY_MASTER, options->daemon.hostname);
    subject.expires_ms = clock_now().wall_ms + DAY_MS;
    own->key = key_generate();
    own->certificate = certificate_issue(ca, own->key, &subject, err);
    return own->certificate ? 0 : -1;
}

static int check_certificates(const struct master_options *options, struct error *err)
{
    AUTO_CREDENTIAL struct credential ca = { 0 };
    AUTO_CREDENTIAL struct credential own = { 0 };
    if (read_ca(&ca, options, err) < 0)
        return -1;
    if (!ca.certificate && options->files.cert_file)
        return error_about_flag(err, "cert_file",
                                " needs the CA that signed it: pass --ca_file and "
                                "--ca_key_file");
    if (!ca.certificate)
        return 0;
    if (get_own(&own, &ca, options, err) < 0)
        return -1;
    struct credential served = { .key = own.key,
                                 .certificate = own.certificate,
                                 .ca = ca.certificate };
    if (tls_check_own_certificate(&served, err) < 0)
        return error_wrap(err, "agents would not trust the master's certificate");
    SSL_CTX *tls = tls_server_context(&served, err);
    SSL_CTX_free(tls);
    return tls ? 0 : -1;
}

static int check_credentials(const char *path, struct error *err)
{
    struct passwords *passwords = passwords_load(path, err);
    bool loaded = passwords != NULL;
    passwords_destroy(passwords);
    return loaded ? 0 : -1;
}

int master_check_config(struct master_options *options, struct error *err)
{
    AUTO_FREE char *socket_path = xstrdup(options->socket);
    if (daemon_check_machine(&options->daemon, &options->flags.arena, err) < 0 ||
        (options->credentials && check_credentials(options->credentials, err) < 0))
        return -1;
    if (socket_path && check_directory_usable(dirname(socket_path), err) < 0)
        return error_in_flag(err, "socket");
    return check_certificates(options, err);
}

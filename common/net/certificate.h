/* Keys, certificates and digests. One subjectAltName URI says whom a certificate names:
 * mezzo:agent:HOSTNAME, mezzo:user:NAME, mezzo:operator:NAME or mezzo:master:HOSTNAME. So whatever
 * else a site's CA has signed means nothing here. A second URI, mezzo:vouched, marks a certificate
 * that a standby has made for a user on its socket, and mezzo:named-by-token that of an agent whose
 * hostname an operator has confirmed. */
#pragma once

#include <openssl/x509.h>

#include "common/model/identity.h"

/* A private key, its certificate, and the CA that signed it. A member may be NULL. */
struct credential {
    EVP_PKEY *key;
    X509 *certificate;
    X509 *ca;
    /* While the cluster's CA is rotated, a server also accepts clients that this CA has signed. */
    X509 *other_ca;
};

#define AUTO_CREDENTIAL AUTO(credential_free)

/* Reads PEM blocks in any surrounding text: the key, the first certificate and, as the CA, the
 * last. Members that are set already stay. */
void credential_read(struct credential *credential, const char *pem);
/* Adds the blocks of a file in the same way. */
int credential_read_file(struct credential *credential, const char *path, struct error *err);
/* Checks that key, certificate and CA are all there, and that the first two belong together. */
int credential_check(const struct credential *credential, struct error *err);
char *credential_to_pem(const struct credential *credential); /* the caller frees it */
void credential_free(struct credential *credential);

EVP_PKEY *key_generate(void);
ProtobufCBinaryData key_to_public_der(EVP_PKEY *key, struct arena *arena);
EVP_PKEY *key_from_public_der(ProtobufCBinaryData der, struct error *err);

X509 *certificate_make_ca(EVP_PKEY *key, int64_t expires_ms);
/* Issues a certificate for the kind, name and expiry in `subject`. The issuer's `certificate` is
 * the CA's own. */
X509 *certificate_issue(const struct credential *issuer, EVP_PKEY *key,
                        const struct identity *subject, struct error *err);
/* Issues a certificate that is good only for serving, as a master or an agent, under `hosts`: names
 * and addresses that end with NULL. A master's is also for its own name and for loopback. */
X509 *certificate_issue_for_server(const struct credential *issuer, EVP_PKEY *key,
                                   const struct identity *subject, const char *const *hosts,
                                   struct error *err);
/* Returns whether a client that dials this name or address would take it for that host's. */
bool certificate_is_for_host(X509 *certificate, const char *host);
/* Fills in the details even if it then finds that the certificate names nobody. */
int certificate_identity(X509 *certificate, struct identity *identity, struct error *err);
int64_t certificate_expiry_ms(const X509 *certificate);
int64_t certificate_start_ms(const X509 *certificate);
/* Returns when half of an agent's certificate's life is over. */
int64_t certificate_renewal_ms(const X509 *certificate);
/* Tells Mezzo's certificates from the site's. It says nothing of whether one is genuine. */
bool certificate_is_made_by_mezzo(const X509 *certificate);

/* Each writes a SHA-256 digest in hexadecimal. */
void digest_bytes(const void *data, size_t length, char digest[DIGEST_TEXT_SIZE]);
void digest_certificate(const X509 *certificate, char digest[DIGEST_TEXT_SIZE]);
void digest_key(EVP_PKEY *key, char digest[DIGEST_TEXT_SIZE]);

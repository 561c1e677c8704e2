/* Keys and certificates. Whom a certificate names is said by one subjectAltName URI:
 * mezzo:agent:HOSTNAME, mezzo:user:NAME, mezzo:operator:NAME or mezzo:master:HOSTNAME.
 * A second URI, mezzo:vouched, marks one that a standby has made for a user on its socket.
 * So whatever else a site's CA has signed means nothing here. */
#pragma once

#include <openssl/x509.h>

#include "common/model/identity.h"

/* A private key, its certificate, and the CA that signed it. A member may be NULL. */
struct credential {
    EVP_PKEY *key;
    X509 *certificate;
    X509 *ca;
    X509 *other_ca; /* a server accepts its callers too, while the cluster's CA is rotated */
};

#define AUTO_CREDENTIAL AUTO(credential_free)

/* From PEM blocks in any surrounding text: the key, the first certificate and, as CA, the last.
 * Members that are set already stay. */
void credential_read(struct credential *credential, const char *pem);
/* Adds the blocks of a file in the same way. */
int credential_read_file(struct credential *credential, const char *path, struct error *err);
/* Whether the first three are there, and key and certificate belong together. */
int credential_check(const struct credential *credential, struct error *err);
char *credential_to_pem(const struct credential *credential); /* the caller frees it */
void credential_free(struct credential *credential);

EVP_PKEY *key_generate(void);
ProtobufCBinaryData key_to_public_der(EVP_PKEY *key, struct arena *arena);
EVP_PKEY *key_from_public_der(ProtobufCBinaryData der, struct error *err);

X509 *certificate_make_ca(EVP_PKEY *key, int64_t expires_ms);
/* For the kind, name and expiry in `subject`. The issuer's `certificate` is the CA's own. */
X509 *certificate_issue(const struct credential *issuer, EVP_PKEY *key,
                        const struct identity *subject, struct error *err);
/* Fills in the details even if it then finds that the certificate names nobody. */
int certificate_identity(X509 *certificate, struct identity *identity, struct error *err);
int64_t certificate_expiry_ms(const X509 *certificate);
int64_t certificate_start_ms(const X509 *certificate);
/* When half of an agent's certificate's life is over. */
int64_t certificate_renewal_ms(const X509 *certificate);
/* Rather than by the site. It says nothing of whether the certificate is genuine. */
bool certificate_is_made_by_mezzo(const X509 *certificate);

void digest_bytes(const void *data, size_t length, char digest[DIGEST_TEXT_SIZE]);
void digest_certificate(const X509 *certificate, char digest[DIGEST_TEXT_SIZE]);
void digest_key(EVP_PKEY *key, char digest[DIGEST_TEXT_SIZE]);

#include "common/net/secret_proof.h"

#include <openssl/hmac.h>
#include <openssl/sha.h>
#include <openssl/ssl.h>

#include "common/base/text.h"

void keyed_digest(const char *key, const void *data, size_t length, char digest[DIGEST_TEXT_SIZE])
{
    unsigned char raw[SHA256_DIGEST_LENGTH];
    if (!HMAC(EVP_sha256(), key, (int)strlen(key), data, length, raw, NULL))
        abort(); /* out of memory */
    text_hex(digest, raw, sizeof(raw));
}

void secret_proof_make(SSL *tls, const char *secret_digest, enum prover prover,
                       char proof[DIGEST_TEXT_SIZE])
{
    static const char *const labels[] = {
        [PROOF_OF_CALLER] = "EXPORTER-mezzo-caller", [PROOF_OF_MASTER] = "EXPORTER-mezzo-master"
    };
    unsigned char binding[SHA256_DIGEST_LENGTH];
    if (SSL_export_keying_material(tls, binding, sizeof(binding), labels[prover],
                                   strlen(labels[prover]), NULL, 0, 0) != 1)
        abort(); /* out of memory, since the handshake is over */
    keyed_digest(secret_digest, binding, sizeof(binding), proof);
}

bool secret_proof_is_right(SSL *tls, const char *secret_digest, enum prover prover,
                           const char *proof)
{
    char wanted[DIGEST_TEXT_SIZE];
    secret_proof_make(tls, secret_digest, prover, wanted);
    return proof && strlen(proof) == strlen(wanted) &&
           CRYPTO_memcmp(proof, wanted, strlen(wanted)) == 0;
}

#include "master/auth/signing.h"

#include <assert.h>
#include <openssl/crypto.h>

#include "common/net/join_token.h"
#include "common/net/secret_proof.h"

static const struct issuer *signer_of(const struct keyring *keyring)
{
    return keyring->names.next_signs ? &keyring->next : &keyring->current;
}

static const struct issuer *issuer_named(const struct keyring *keyring, const char *name)
{
    return *name && strcmp(name, keyring->names.next) == 0 ? &keyring->next : &keyring->current;
}

const struct credential *signing_ca(const struct keyring *keyring)
{
    return &signer_of(keyring)->ca;
}

static SSL_CTX *serve_as(const struct issuer *issuer, const struct issuer *other, struct error *err)
{
    struct credential own = issuer->own;
    own.other_ca = other->ca.certificate;
    SSL_CTX *tls = tls_server_context(&own, err);
    if (tls && issuer->former_ca.certificate)
        SSL_CTX_add1_chain_cert(tls, issuer->former_ca.certificate);
    return tls;
}

/* A client that asks for no CA is older than the rotation, or is not Mezzo's, and gets the current
 * CA's certificate. */
SSL_CTX *signing_tls_context(const struct keyring *keyring, struct error *err)
{
    SSL_CTX *tls = serve_as(&keyring->current, &keyring->next, err);
    if (!tls || !*keyring->names.next)
        return tls;
    SSL_CTX *next = serve_as(&keyring->next, &keyring->current, err);
    if (!next) {
        SSL_CTX_free(tls);
        return NULL;
    }
    tls_serve_also(tls, next, keyring->next.ca.certificate);
    return tls;
}

struct shared_keys signing_shared_keys(const struct keyring *keyring)
{
    const struct ca_names *names = &keyring->names;
    const struct issuer *other = names->next_signs ? &keyring->current : &keyring->next;
    struct shared_keys keys = { .other_is_newer = *names->next && !names->next_signs };
    memcpy(keys.current, signer_of(keyring)->shared_state_key, DIGEST_TEXT_SIZE);
    memcpy(keys.other, other->shared_state_key, DIGEST_TEXT_SIZE);
    return keys;
}

/* ---- Runs' secrets. A rotation stores the old CA's key for them, so that running tasks keep their
 * secrets and the old CA's own key can be deleted. */

/* Both encrypts and decrypts. Each pad is used once, because each CA has one predecessor. */
static void apply_pad(const char *new_run_key, const char *key, char result[DIGEST_TEXT_SIZE])
{
    static const char PURPOSE[] = "the key before";
    char pad[DIGEST_TEXT_SIZE];
    keyed_digest(new_run_key, PURPOSE, strlen(PURPOSE), pad);
    size_t length = strnlen(key, DIGEST_TEXT_SIZE - 1);
    for (size_t i = 0; i < length; i++) {
        int digit =
            OPENSSL_hexchar2int((unsigned char)key[i]) ^ OPENSSL_hexchar2int((unsigned char)pad[i]);
        result[i] = "0123456789abcdef"[digit & 0xf];
    }
    result[length] = '\0';
}

void signing_wrap_run_key(const struct keyring *keyring, char wrapped[DIGEST_TEXT_SIZE])
{
    apply_pad(keyring->next.run_key, keyring->current.run_key, wrapped);
}

void signing_earlier_run_secret(const struct keyring *keyring, RotationRow *const *rotations,
                                size_t count, const char *subject, char secret[DIGEST_TEXT_SIZE])
{
    char key[DIGEST_TEXT_SIZE];
    assert(count > 0);
    memcpy(key, issuer_named(keyring, rotations[count - 1]->new_ca)->run_key, sizeof(key));
    for (size_t i = count; i > 0; i--)
        apply_pad(key, rotations[i - 1]->old_run_key, key);
    keyed_digest(key, subject, strlen(subject), secret);
}

/* ---- The core's authority */

static char *create_token(void *context, struct arena *arena)
{
    const struct keyring *keyring = context;
    AUTO_FREE char *token = join_token_create(signing_ca(keyring)->certificate);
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
    const struct credential *ca = &issuer_named(keyring, subject->issuer)->ca;
    AUTO_CREDENTIAL struct credential made = { .key = key_from_public_der(public_key, err) };
    made.certificate = made.key ? certificate_issue(ca, made.key, subject, err) : NULL;
    if (!made.certificate || certificate_identity(made.certificate, subject, err) < 0)
        return NULL;
    digest_key(ca->key, subject->issuer);
    AUTO_FREE char *pem =
        credential_to_pem(&(struct credential){ .certificate = made.certificate });
    AUTO_FREE char *ca_pem =
        credential_to_pem(&(struct credential){ .certificate = ca->certificate });
    return ARENA_MSG(arena, Certificate, .pem = arena_strdup(arena, pem),
                     .ca_pem = arena_strdup(arena, ca_pem),
                     .serial = arena_strdup(arena, subject->serial));
}

static void run_secret(void *context, const char *subject, char secret[DIGEST_TEXT_SIZE])
{
    const struct keyring *keyring = context;
    keyed_digest(signer_of(keyring)->run_key, subject, strlen(subject), secret);
}

struct authority signing_authority(struct keyring *keyring)
{
    return (struct authority){
        .context = keyring,
        .create_token = create_token,
        .digest_token = digest_token,
        .issue = issue,
        .run_secret = run_secret,
    };
}

#include "common/net/certificate.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>
#include <time.h>

#include "common/base/file.h"
#include "common/base/system.h"
#include "common/base/text.h"
#include "common/net/address.h"

/* A client's certificate starts an hour early, for machines whose clocks are behind, and its start
 * tells an agent when to renew. Those of CA and master start in 1970, so that they are valid for
 * everyone even if they were made while the clock was ahead. */
enum { BACKDATE_MS = HOUR_MS, SERIAL_BYTES = 12, MAX_COMMON_NAME = 64, LEAST_SECURITY_BITS = 112 };

static const char ORGANIZATION[] = "Mezzo";
static const char VOUCHED_URI[] = "mezzo:vouched";
static const char NAMED_BY_TOKEN_URI[] = "mezzo:named-by-token";

static int no_password(char *space UNUSED, int size UNUSED, int writing UNUSED,
                       void *context UNUSED)
{
    return -1;
}

/* OpenSSL wants each block at the start of a line, but mail and editors indent and pad. */
static BIO *open_trimmed(const char *pem)
{
    BIO *bio = BIO_new(BIO_s_mem());
    AUTO_FREE char *copy = xstrdup(pem);
    for (char *rest = copy; rest;) {
        const char *line = text_trim(strsep(&rest, "\n"));
        if (*line && *line != '#') {
            BIO_puts(bio, line);
            BIO_puts(bio, "\n");
        }
    }
    BIO_set_mem_eof_return(bio, 0);
    return bio;
}

void credential_read(struct credential *credential, const char *pem)
{
    BIO *bio = open_trimmed(pem);
    if (!credential->key && strstr(pem, "PRIVATE KEY"))
        credential->key = PEM_read_bio_PrivateKey(bio, NULL, no_password, NULL);
    BIO_free(bio);

    bio = open_trimmed(pem);
    bool wants_ca = !credential->ca;
    for (;;) {
        X509 *next = PEM_read_bio_X509(bio, NULL, no_password, NULL);
        if (!next)
            break;
        if (!credential->certificate) {
            credential->certificate = next;
        } else if (wants_ca) {
            X509_free(credential->ca);
            credential->ca = next;
        } else {
            X509_free(next);
        }
    }
    BIO_free(bio);
    ERR_clear_error();
}

int credential_read_file(struct credential *credential, const char *path, struct error *err)
{
    AUTO_FREE char *pem = file_read_text(path, err);
    if (!pem)
        return -1;
    credential_read(credential, pem);
    return 0;
}

int credential_check(const struct credential *credential, struct error *err)
{
    if (!credential->key)
        return error_set(err, "there is no private key in PEM form without a password");
    if (!credential->certificate || !credential->ca)
        return error_set(err, "a certificate in PEM form is missing or damaged");
    if (X509_check_private_key(credential->certificate, credential->key) != 1)
        return error_set(err, "the key does not belong to the certificate");
    return 0;
}

char *credential_to_pem(const struct credential *credential)
{
    BIO *bio = BIO_new(BIO_s_mem());
    if (credential->key)
        PEM_write_bio_PrivateKey(bio, credential->key, NULL, NULL, 0, NULL, NULL);
    if (credential->certificate)
        PEM_write_bio_X509(bio, credential->certificate);
    if (credential->ca)
        PEM_write_bio_X509(bio, credential->ca);
    char *data = NULL;
    long length = BIO_get_mem_data(bio, &data);
    char *pem = xstrndup(data ? data : "", (size_t)length);
    BIO_free(bio);
    return pem;
}

void credential_free(struct credential *credential)
{
    EVP_PKEY_free(credential->key);
    X509_free(credential->certificate);
    X509_free(credential->ca);
    X509_free(credential->other_ca);
    *credential = (struct credential){ 0 };
}

EVP_PKEY *key_generate(void)
{
    EVP_PKEY *key = EVP_EC_gen("P-256");
    if (!key)
        abort(); /* out of memory or of randomness */
    return key;
}

ProtobufCBinaryData key_to_public_der(EVP_PKEY *key, struct arena *arena)
{
    unsigned char *der = NULL;
    int length = i2d_PUBKEY(key, &der);
    size_t size = (size_t)MAX(length, 0);
    ProtobufCBinaryData copy = { .len = size, .data = arena_copy(arena, der, size) };
    OPENSSL_free(der);
    return copy;
}

EVP_PKEY *key_from_public_der(ProtobufCBinaryData der, struct error *err)
{
    const unsigned char *bytes = der.data;
    EVP_PKEY *key = der.len ? d2i_PUBKEY(NULL, &bytes, (long)der.len) : NULL;
    if (key && EVP_PKEY_get_security_bits(key) >= LEAST_SECURITY_BITS)
        return key;
    error_set(err, "the public key is %s", key ? "too weak" : "not a DER SubjectPublicKeyInfo");
    EVP_PKEY_free(key);
    return NULL;
}

static X509 *start_certificate(EVP_PKEY *key, const char *unit, const char *name, int64_t starts_ms,
                               int64_t expires_ms)
{
    X509 *certificate = X509_new();
    unsigned char serial[SERIAL_BYTES];
    random_bytes(serial, sizeof(serial));
    serial[0] = (serial[0] & 0x7f) | 0x40; /* positive, and always of the same length */
    ASN1_STRING_set(X509_get_serialNumber(certificate), serial, sizeof(serial));
    X509_set_version(certificate, X509_VERSION_3);
    X509_set_pubkey(certificate, key);
    ASN1_TIME_set(X509_getm_notBefore(certificate), starts_ms / SECOND_MS);
    ASN1_TIME_set(X509_getm_notAfter(certificate), expires_ms / SECOND_MS);

    AUTO_FREE char *common_name = text_shorten(name, MAX_COMMON_NAME);
    const char *const parts[][2] = { { "O", ORGANIZATION }, { "OU", unit }, { "CN", common_name } };
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        X509_NAME_add_entry_by_txt(X509_get_subject_name(certificate), parts[i][0], MBSTRING_UTF8,
                                   (const unsigned char *)parts[i][1], -1, -1, 0);
    return certificate;
}

static void add_extension(X509 *certificate, X509 *issuer, int nid, const char *value)
{
    X509V3_CTX context;
    X509V3_set_ctx(&context, issuer, certificate, NULL, NULL, 0);
    X509_EXTENSION *extension = X509V3_EXT_conf_nid(NULL, &context, nid, value);
    if (extension)
        X509_add_ext(certificate, extension, -1);
    X509_EXTENSION_free(extension);
}

X509 *certificate_make_ca(EVP_PKEY *key, int64_t expires_ms)
{
    /* The CA is named after its key, so that two clusters' CAs are never mistaken for each
     * other. */
    char digest[DIGEST_TEXT_SIZE];
    digest_key(key, digest);
    AUTO_FREE char *name = xasprintf("Mezzo cluster %.12s", digest);
    X509 *ca = start_certificate(key, "CA", name, 0, expires_ms);
    X509_set_issuer_name(ca, X509_get_subject_name(ca));
    add_extension(ca, ca, NID_basic_constraints, "critical,CA:TRUE,pathlen:0");
    add_extension(ca, ca, NID_key_usage, "critical,keyCertSign,cRLSign");
    add_extension(ca, ca, NID_subject_key_identifier, "hash");
    X509_sign(ca, key, EVP_sha256());
    return ca;
}

/* Avoids OpenSSL's configuration syntax, in which a comma in a name would add another name. */
static void add_name(GENERAL_NAMES *names, int type, const char *text)
{
    GENERAL_NAME *name = a2i_GENERAL_NAME(NULL, NULL, NULL, type, text, 0);
    if (name)
        sk_GENERAL_NAME_push(names, name);
}

static void add_hosts(GENERAL_NAMES *names, const char *const *hosts)
{
    for (; hosts && *hosts; hosts++) {
        struct address address;
        add_name(names, address_from_ip(&address, *hosts, 0) ? GEN_IPADD : GEN_DNS, *hosts);
    }
}

static void add_names(X509 *certificate, const struct identity *subject, const char *const *hosts)
{
    GENERAL_NAMES *names = GENERAL_NAMES_new();
    AUTO_FREE char *uri =
        xasprintf("mezzo:%s:%s", identity_kind_name(subject->kind), subject->name);
    add_name(names, GEN_URI, uri);
    if (subject->is_vouched_for)
        add_name(names, GEN_URI, VOUCHED_URI);
    if (subject->is_named_by_token)
        add_name(names, GEN_URI, NAMED_BY_TOKEN_URI);
    if (subject->kind == IDENTITY_MASTER)
        add_hosts(names, (const char *[]){ subject->name, "localhost", "127.0.0.1", "::1", NULL });
    add_hosts(names, hosts);
    X509_add1_ext_i2d(certificate, NID_subject_alt_name, names, 0, X509V3_ADD_DEFAULT);
    GENERAL_NAMES_free(names);
}

/* `hosts` is NULL for a client's certificate. */
static X509 *issue(const struct credential *issuer, EVP_PKEY *key, const struct identity *subject,
                   const char *const *hosts, struct error *err)
{
    X509 *ca = issuer->certificate;
    bool is_master = subject->kind == IDENTITY_MASTER;
    int64_t starts_ms = is_master ? 0 : clock_now().wall_ms - BACKDATE_MS;
    /* Many clients take the common name for a host's, so an agent's must not look like one. */
    AUTO_FREE char *common_name =
        xasprintf("%s%s", hosts && !is_master ? "agent " : "", subject->name);
    X509 *certificate =
        start_certificate(key, identity_kind_name(subject->kind), common_name, starts_ms,
                          MIN(subject->expires_ms, certificate_expiry_ms(ca)));
    X509_set_issuer_name(certificate, X509_get_subject_name(ca));
    add_extension(certificate, ca, NID_basic_constraints, "critical,CA:FALSE");
    add_extension(certificate, ca, NID_key_usage, "critical,digitalSignature");
    add_extension(certificate, ca, NID_ext_key_usage,
                  is_master || hosts ? "serverAuth" : "clientAuth");
    add_extension(certificate, ca, NID_authority_key_identifier, "keyid");
    add_names(certificate, subject, hosts);
    if (X509_sign(certificate, issuer->key,
                  EVP_PKEY_is_a(issuer->key, "ED25519") ? NULL : EVP_sha256()) > 0)
        return certificate;
    error_set(err, "the CA's key cannot sign a certificate");
    X509_free(certificate);
    return NULL;
}

X509 *certificate_issue(const struct credential *issuer, EVP_PKEY *key,
                        const struct identity *subject, struct error *err)
{
    return issue(issuer, key, subject, NULL, err);
}

X509 *certificate_issue_for_server(const struct credential *issuer, EVP_PKEY *key,
                                   const struct identity *subject, const char *const *hosts,
                                   struct error *err)
{
    return issue(issuer, key, subject, hosts, err);
}

bool certificate_is_for_host(X509 *certificate, const char *host)
{
    return X509_check_host(certificate, host, 0, 0, NULL) == 1 ||
           X509_check_ip_asc(certificate, host, 0) == 1;
}

static void read_uri(const ASN1_STRING *uri, struct identity *identity)
{
    const char *text = (const char *)ASN1_STRING_get0_data(uri);
    if (!text_is_valid(text, (size_t)ASN1_STRING_length(uri)))
        return;
    for (enum identity_kind kind = IDENTITY_USER; kind < IDENTITY_KINDS; kind++) {
        AUTO_FREE char *prefix = xasprintf("mezzo:%s:", identity_kind_name(kind));
        const char *name = text_starts_with(text, prefix) ? text + strlen(prefix) : "";
        if (*name && strlen(name) < sizeof(identity->name))
            *identity = identity_of(kind, name);
    }
}

int certificate_identity(X509 *certificate, struct identity *identity, struct error *err)
{
    *identity = (struct identity){ 0 };
    GENERAL_NAMES *names = X509_get_ext_d2i(certificate, NID_subject_alt_name, NULL, NULL);
    bool is_vouched_for = false;
    bool is_named_by_token = false;
    for (int i = 0; i < sk_GENERAL_NAME_num(names); i++) {
        const GENERAL_NAME *name = sk_GENERAL_NAME_value(names, i);
        const ASN1_STRING *uri = name->type == GEN_URI ? name->d.uniformResourceIdentifier : NULL;
        if (uri && !identity->kind)
            read_uri(uri, identity);
        const char *text = uri ? (const char *)ASN1_STRING_get0_data(uri) : NULL;
        is_vouched_for |= text_equal(text, VOUCHED_URI);
        is_named_by_token |= text_equal(text, NAMED_BY_TOKEN_URI);
    }
    GENERAL_NAMES_free(names);
    identity->is_named_by_token = is_named_by_token;
    /* A standby's certificate for a user serves one connection, so there is nothing to record,
     * revoke or renew. */
    identity->is_vouched_for = is_vouched_for;
    if (identity->kind && is_vouched_for)
        return 0;

    const ASN1_INTEGER *serial = X509_get0_serialNumber(certificate);
    text_hex(identity->serial, ASN1_STRING_get0_data(serial),
             MIN((size_t)ASN1_STRING_length(serial), (size_t)SERIAL_TEXT_SIZE / 2));
    digest_key(X509_get0_pubkey(certificate), identity->key_digest);
    identity->expires_ms = certificate_expiry_ms(certificate);
    return identity->kind
               ? 0
               : error_set(err, "the certificate names no Mezzo user, operator or agent");
}

static int64_t to_ms(const ASN1_TIME *time)
{
    struct tm parts;
    return ASN1_TIME_to_tm(time, &parts) ? (int64_t)timegm(&parts) * SECOND_MS : 0;
}

int64_t certificate_expiry_ms(const X509 *certificate)
{
    return to_ms(X509_get0_notAfter(certificate));
}

int64_t certificate_start_ms(const X509 *certificate)
{
    return to_ms(X509_get0_notBefore(certificate));
}

int64_t certificate_renewal_ms(const X509 *certificate)
{
    return (certificate_start_ms(certificate) + BACKDATE_MS + certificate_expiry_ms(certificate)) /
           2;
}

bool certificate_is_made_by_mezzo(const X509 *certificate)
{
    char organization[MAX_COMMON_NAME] = "";
    X509_NAME_get_text_by_NID(X509_get_subject_name(certificate), NID_organizationName,
                              organization, sizeof(organization));
    return text_equal(organization, ORGANIZATION);
}

void digest_bytes(const void *data, size_t length, char digest[DIGEST_TEXT_SIZE])
{
    unsigned char sum[SHA256_DIGEST_LENGTH];
    SHA256(data, length, sum);
    text_hex(digest, sum, sizeof(sum));
}

void digest_certificate(const X509 *certificate, char digest[DIGEST_TEXT_SIZE])
{
    unsigned char sum[SHA256_DIGEST_LENGTH] = { 0 };
    X509_digest(certificate, EVP_sha256(), sum, NULL);
    text_hex(digest, sum, sizeof(sum));
}

/* The plain encoding is much quicker to get than DER, but not every type of key has one. */
void digest_key(EVP_PKEY *key, char digest[DIGEST_TEXT_SIZE])
{
    unsigned char *encoded = NULL;
    size_t length = key ? EVP_PKEY_get1_encoded_public_key(key, &encoded) : 0;
    AUTO_ARENA struct arena arena = { 0 };
    ProtobufCBinaryData bytes = length ? (ProtobufCBinaryData){ .len = length, .data = encoded }
                                       : key_to_public_der(key, &arena);
    digest_bytes(bytes.data, bytes.len, digest);
    OPENSSL_free(encoded);
}

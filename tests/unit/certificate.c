/* Certificates and join tokens. */
#include "common/base/system.h"
#include "common/net/join_token.h"
#include "tests/unit/unit.h"

static struct credential make_ca(void)
{
    EVP_PKEY *key = key_generate();
    return (struct credential){ .key = key,
                                .certificate =
                                    certificate_make_ca(key, clock_now().wall_ms + DAY_MS) };
}

static struct credential issue(enum identity_kind kind, const char *name)
{
    AUTO_CREDENTIAL struct credential ca = make_ca();
    struct identity subject = identity_of(kind, name);
    subject.expires_ms = clock_now().wall_ms + 2 * DAY_MS;
    struct error err;
    EVP_PKEY *key = key_generate();
    X509 *certificate = certificate_issue(&ca, key, &subject, &err);
    REQUIRE_OK(certificate, err);
    return (struct credential){ .key = key,
                                .certificate = certificate,
                                .ca = X509_dup(ca.certificate) };
}

static const struct {
    enum identity_kind kind;
    const char *name;
    size_t times;
} subjects[] = {
    { IDENTITY_AGENT, "node-1.example.org", 1 },
    { IDENTITY_AGENT, "::1", 1 },
    { IDENTITY_AGENT, "x", 255 },
    { IDENTITY_MASTER, "10.0.0.1", 1 },
    { IDENTITY_MASTER, "x", 255 },
    { IDENTITY_OPERATOR, "root", 1 },
    { IDENTITY_USER, "ann,URI:mezzo:operator:root", 1 },
    { IDENTITY_USER, "CORP\\José %41 ", 1 },
    { IDENTITY_USER, "€", 85 },
};

TEST_ROWS(a_certificate_names_exactly_its_subject, subjects)
{
    const char *name = repeated(subjects[_i].name, subjects[_i].times);
    AUTO_CREDENTIAL struct credential issued = issue(subjects[_i].kind, name);
    AUTO_FREE char *pem = credential_to_pem(&issued);
    AUTO_CREDENTIAL struct credential read = { 0 };
    struct identity identity;
    struct error err;
    credential_read(&read, pem);
    REQUIRE_OK(credential_check(&read, &err) == 0, err);
    REQUIRE_OK(certificate_identity(read.certificate, &identity, &err) == 0, err);
    ck_assert_int_eq(identity.kind, subjects[_i].kind);
    ck_assert_str_eq(identity.name, name);
    char digest[DIGEST_TEXT_SIZE];
    digest_key(issued.key, digest);
    ck_assert_str_eq(identity.key_digest, digest);
    REQUIRE(X509_verify(read.certificate, X509_get0_pubkey(read.ca)) == 1);
    REQUIRE(identity.expires_ms == certificate_expiry_ms(read.ca));
}

TEST(a_certificate_without_our_uri_names_nobody)
{
    AUTO_CREDENTIAL struct credential ca = make_ca();
    struct identity identity;
    struct error err;
    REQUIRE(certificate_identity(ca.certificate, &identity, &err) < 0);
    REQUIRE(identity.kind == IDENTITY_UNAUTHENTICATED);
}

TEST(a_public_key_keeps_its_digest_through_der)
{
    AUTO_CREDENTIAL struct credential own = { .key = key_generate() };
    ProtobufCBinaryData der = key_to_public_der(own.key, &scratch);
    struct error err;
    AUTO_CREDENTIAL struct credential received = { .key = key_from_public_der(der, &err) };
    char digests[2][DIGEST_TEXT_SIZE];
    digest_key(own.key, digests[0]);
    digest_key(received.key, digests[1]);
    ck_assert_str_eq(digests[0], digests[1]);
    der.len--;
    REQUIRE(!key_from_public_der(der, &err));
}

static const struct {
    const char *name, *before, *line_end;
    size_t bytes_lost;
    const char *want;
} manglings[] = {
    { "CRLF and a byte-order mark", "\xef\xbb\xbf", "\r\n", 0, "" },
    { "CR alone", "", "\r", 0, "" },
    { "indented and padded", "\t", "  \n    ", 0, "" },
    { "double-spaced", "", "\n\n", 0, "" },
    { "within a letter", "Hello,\n\nhere is your PRIVATE KEY:\n\n", "\n", 0, "" },
    { "without the last line end", "", "\n", 1, "" },
    { "cut short", "", "\n", 100, "!missing or damaged" },
    { "on one line", "", " ", 0, "!no private key" },
};

TEST_ROWS(pem_is_read_as_mail_and_editors_leave_it, manglings)
{
    AUTO_CREDENTIAL struct credential issued = issue(IDENTITY_USER, "ann");
    AUTO_FREE char *pem = credential_to_pem(&issued);
    AUTO_BUF struct buf text = { 0 };
    buf_puts(&text, manglings[_i].before);
    for (char *rest = pem; text_is_set(rest);)
        buf_printf(&text, "%s%s", strsep(&rest, "\n"), manglings[_i].line_end);
    const char *path = scratch_file("pem", text.data, text.length - manglings[_i].bytes_lost);
    AUTO_CREDENTIAL struct credential read = { 0 };
    struct error err;
    bool whole = credential_read_file(&read, path, &err) == 0 && credential_check(&read, &err) == 0;
    expect_outcome(manglings[_i].name, whole ? "" : failure(&err), manglings[_i].want);
}

TEST(a_key_must_belong_to_its_certificate)
{
    AUTO_CREDENTIAL struct credential issued = issue(IDENTITY_USER, "ann");
    EVP_PKEY_free(issued.key);
    issued.key = key_generate();
    struct error err;
    REQUIRE(credential_check(&issued, &err) < 0 && strstr(err.text, "does not belong"));
}

TEST(a_token_pins_the_ca_and_only_a_whole_one_is_taken)
{
    AUTO_CREDENTIAL struct credential ca = make_ca();
    AUTO_FREE char *token = join_token_create(ca.certificate);
    AUTO_FREE char *second = join_token_create(ca.certificate);
    char pin[DIGEST_TEXT_SIZE];
    char digest[DIGEST_TEXT_SIZE];
    struct error err;
    digest_certificate(ca.certificate, digest);
    REQUIRE_OK(join_token_read_pin(token, pin, &err) == 0, err);
    ck_assert_str_eq(pin, digest);
    ck_assert_str_ne(token, second);

    REQUIRE(join_token_read_pin(arena_printf(&scratch, "%s0", token), pin, &err) < 0);
    for (size_t at = 0; token[at]; at++) {
        char *damaged = arena_strdup(&scratch, token);
        damaged[at] = '!';
        REQUIRE(join_token_read_pin(damaged, pin, &err) < 0);
        damaged[at] = '\0';
        REQUIRE(join_token_read_pin(damaged, pin, &err) < 0);
    }
}

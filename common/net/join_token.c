#include "common/net/join_token.h"

#include <stdio.h>

#include "common/base/system.h"
#include "common/base/text.h"

enum { PIN_LENGTH = DIGEST_TEXT_SIZE - 1, SECRET_BYTES = 20, SECRET_LENGTH = 2 * SECRET_BYTES };

static const char PREFIX[] = "mezzo1.";

char *join_token_create(const X509 *ca)
{
    unsigned char secret[SECRET_BYTES];
    char secret_text[SECRET_LENGTH + 1];
    char pin[DIGEST_TEXT_SIZE];
    random_bytes(secret, sizeof(secret));
    text_hex(secret_text, secret, sizeof(secret));
    digest_certificate(ca, pin);
    return xasprintf("%s%s.%s", PREFIX, pin, secret_text);
}

static const char *skip_hex(const char *text, size_t length, char next)
{
    return text && strspn(text, "0123456789abcdef") == length && text[length] == next
               ? text + length + 1
               : NULL;
}

int join_token_read_pin(const char *token, char pin[DIGEST_TEXT_SIZE], struct error *err)
{
    const char *start = text_starts_with(token, PREFIX) ? token + strlen(PREFIX) : NULL;
    if (!start || !skip_hex(skip_hex(start, PIN_LENGTH, '.'), SECRET_LENGTH, '\0'))
        return error_set(err, "this is not a whole join token; pass what `masterctl token create` "
                              "prints, or file://PATH of a file that holds just that");
    snprintf(pin, DIGEST_TEXT_SIZE, "%.*s", PIN_LENGTH, start);
    return 0;
}

#include "master/api/passwords.h"

#include <openssl/crypto.h>
#include <sys/stat.h>

#include "common/base/file.h"
#include "common/base/log.h"
#include "common/base/map.h"
#include "common/base/system.h"
#include "common/base/text.h"
#include "common/net/certificate.h"
#include "common/wire/json.h"

struct password {
    char digest[DIGEST_TEXT_SIZE]; /* of the secret, so that comparing takes a fixed time */
    struct identity identity;
    bool is_system_account;
};

struct passwords {
    struct map by_principal;
    struct arena arena;
};

static Passwords *parse_lines(char *text, struct arena *arena, struct error *err)
{
    Passwords *file = ARENA_MSG(arena, Passwords);
    for (char *at = text; (at = strstr(at, NO_BREAK_SPACE)) != NULL;)
        memset(at, ' ', strlen(NO_BREAK_SPACE));
    for (size_t number = 1; text; number++) {
        char *line = text_trim(strsep(&text, "\n"));
        if (!*line || *line == '#')
            continue;
        char *rest = NULL;
        PasswordsEntry *entry = ARENA_MSG(arena, PasswordsEntry);
        entry->principal = strtok_r(line, " \t", &rest);
        entry->secret = strtok_r(NULL, " \t", &rest);
        entry->user = strtok_r(NULL, " \t", &rest);
        if (!entry->secret || strtok_r(NULL, " \t", &rest) ||
            (entry->user && *entry->user == '#')) {
            error_set(err, "line %zu is not 'principal secret' or 'principal secret user'", number);
            return NULL;
        }
        PB_APPEND(arena, file, credentials, entry);
    }
    return file;
}

static int check_entry(const struct passwords *passwords, const PasswordsEntry *entry,
                       struct error *err)
{
    if (!*entry->principal || strchr(entry->principal, ':'))
        return error_set(err, "a principal cannot be empty or hold ':'");
    if (strlen(entry->principal) > MAX_NAME_LENGTH)
        return error_set(err, "it is longer than %d bytes", MAX_NAME_LENGTH);
    if (!*entry->secret)
        return error_set(err, "its secret is empty");
    if (map_get(&passwords->by_principal, entry->principal))
        return error_set(err, "it is listed twice");
    return check_user_name(entry->user ? entry->user : entry->principal, err);
}

static void add(struct passwords *passwords, const PasswordsEntry *entry)
{
    struct password password = { .identity = identity_of(
                                     IDENTITY_USER, entry->user ? entry->user : entry->principal) };
    uid_t uid;
    digest_bytes(entry->secret, strlen(entry->secret), password.digest);
    snprintf(password.identity.principal, sizeof(password.identity.principal), "%s",
             entry->principal);
    /* A principal called "backup" or "mail" was not meant to become that account. */
    password.identity.no_system_account = !entry->user;
    password.is_system_account =
        !entry->user && user_id_of(entry->principal, &uid) && uid_is_system_account(uid);
    if (password.is_system_account)
        log_warn("principal has the name of a system account principal=%s effect=it is refused "
                 "until its entry in --credentials names a `user`",
                 entry->principal);
    map_put(&passwords->by_principal, arena_strdup(&passwords->arena, entry->principal),
            arena_copy(&passwords->arena, &password, sizeof(password)));
}

static int fill(struct passwords *passwords, char *text, struct error *err)
{
    AUTO_ARENA struct arena arena = { 0 };
    if (!text_is_valid(text, strlen(text)))
        return error_set(err, "it is not valid UTF-8");
    const Passwords *file =
        strchr("{[", text[strspn(text, " \t\n")]) && text[strspn(text, " \t\n")]
            ? json_read_message(Passwords_DESCRIPTOR, text, strlen(text), &arena, err)
            : parse_lines(text, &arena, err);
    if (!file)
        return -1;
    if (!file->n_credentials)
        return error_set(err, "it has no credentials; expected {\"credentials\": [{\"principal\": "
                              "..., \"secret\": ...}]}");
    for (size_t i = 0; i < file->n_credentials; i++) {
        if (check_entry(passwords, file->credentials[i], err) < 0)
            return error_wrap(err, "the principal '%.255s'", file->credentials[i]->principal);
        add(passwords, file->credentials[i]);
    }
    return 0;
}

struct passwords *passwords_load(const char *path, struct error *err)
{
    AUTO_FREE char *text = file_read_text(path, err);
    struct passwords *passwords = xcalloc(1, sizeof(*passwords));
    struct stat status;
    if (!text || fill(passwords, text, err) < 0) {
        error_wrap(err, "--credentials%s%s", text ? ": " : "", text ? path : "");
        passwords_destroy(passwords);
        return NULL;
    }
    if (stat(path, &status) == 0 && (status.st_mode & S_IROTH))
        log_warn("secrets are readable by every user path=%s remedy=chmod o-r", path);
    return passwords;
}

void passwords_destroy(struct passwords *passwords)
{
    if (!passwords)
        return;
    map_free(&passwords->by_principal);
    arena_free(&passwords->arena);
    free(passwords);
}

enum password_verdict passwords_check(const struct passwords *passwords, const char *principal,
                                      const char *secret, struct identity *identity)
{
    char digest[DIGEST_TEXT_SIZE];
    digest_bytes(secret, strlen(secret), digest);
    return passwords_check_digest(passwords, principal, digest, identity);
}

const char *passwords_digest(const struct passwords *passwords, const char *principal)
{
    const struct password *password = map_get(&passwords->by_principal, principal);
    return password ? password->digest : NULL;
}

enum password_verdict passwords_check_digest(const struct passwords *passwords,
                                             const char *principal,
                                             const char digest[DIGEST_TEXT_SIZE],
                                             struct identity *identity)
{
    const struct password *password = map_get(&passwords->by_principal, principal);
    if (!password || CRYPTO_memcmp(digest, password->digest, DIGEST_TEXT_SIZE) != 0)
        return PASSWORD_WRONG;
    if (password->is_system_account)
        return PASSWORD_OF_SYSTEM_ACCOUNT;
    *identity = password->identity;
    return PASSWORD_RIGHT;
}

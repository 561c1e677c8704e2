#include "master/auth/passwords.h"

#include <openssl/crypto.h>
#include <sys/stat.h>

#include "common/base/file.h"
#include "common/base/log.h"
#include "common/base/map.h"
#include "common/base/system.h"
#include "common/base/text.h"
#include "common/base/users.h"
#include "common/codec/json_config.h"
#include "common/net/certificate.h"

struct password {
    char digest[DIGEST_TEXT_SIZE]; /* of the secret, so that comparing takes a fixed time */
    struct identity identity;
    bool is_system_account;
    bool is_for_agents_only;
};

struct passwords {
    struct map by_principal;
    size_t count;
    struct arena arena;
};

static bool has_stray_space(const char *name)
{
    return text_is_set(name) && (*name == ' ' || name[strlen(name) - 1] == ' ');
}

/* No error quotes a field, since one that is in the wrong place may be the secret. */
static int check_entry(const struct passwords *passwords, const PasswordsEntry *entry,
                       struct error *err)
{
    if (!*entry->principal || strchr(entry->principal, ':'))
        return error_set(err, "a principal cannot be empty or hold ':'; choose another name");
    if (strlen(entry->principal) > MAX_NAME_LENGTH)
        return error_set(err, "the principal is longer than %d bytes", MAX_NAME_LENGTH);
    if (has_stray_space(entry->principal) || has_stray_space(entry->user))
        return error_set(err, "the principal or the user has a stray space; remove that");
    if (!*entry->secret)
        return error_set(err, "the secret is empty; give one, or remove the entry");
    if (map_get(&passwords->by_principal, entry->principal))
        return error_set(err, "the principal is listed twice; keep one entry");
    if (check_user_name(entry->user ? entry->user : entry->principal, err) == 0)
        return 0;
    return error_set(err, entry->user ? "the user is not a possible name of a Unix user"
                                      : "the principal is not a possible name of a Unix user, so "
                                        "the entry needs a user");
}

static void add(struct passwords *passwords, const PasswordsEntry *entry)
{
    struct password password = { .identity = identity_of(
                                     IDENTITY_USER, entry->user ? entry->user : entry->principal) };
    uid_t uid;
    password.is_for_agents_only = entry->agents_only;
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
    passwords->count++;
}

static int read_line(struct passwords *passwords, char *line, struct error *err)
{
    line = text_trim(line);
    if (!*line || *line == '#')
        return 0;
    if (error_unless_utf8(line, err) < 0)
        return -1;
    char *rest = NULL;
    PasswordsEntry *entry = MSG(PasswordsEntry, .principal = strtok_r(line, " \t", &rest));
    entry->secret = strtok_r(NULL, " \t", &rest);
    entry->user = strtok_r(NULL, " \t", &rest);
    const char *extra = strtok_r(NULL, " \t", &rest);
    /* Only a lone '#' begins a comment here: "#word" may be the rest of a secret with a space. */
    if (text_equal(entry->user, "#"))
        entry->user = extra = NULL;
    if (!entry->secret || text_equal(entry->secret, "#") || (entry->user && *entry->user == '#') ||
        (extra && *extra != '#'))
        return error_set(err, "expected 'principal secret' or 'principal secret user'");
    if (check_entry(passwords, entry, err) < 0)
        return -1;
    add(passwords, entry);
    return 0;
}

static int read_lines(struct passwords *passwords, char *text, struct error *err)
{
    for (unsigned number = 1; text; number++) {
        if (read_line(passwords, strsep(&text, "\n"), err) < 0)
            return error_at_line(err, number);
    }
    return 0;
}

static int read_json(struct passwords *passwords, const char *text, struct error *err)
{
    AUTO_ARENA struct arena arena = { 0 };
    if (error_unless_utf8(text, err) < 0)
        return -1;
    const Passwords *file = json_config_read(Passwords_DESCRIPTOR, NULL, text, &arena, err);
    for (size_t i = 0; file && i < file->n_credentials; i++) {
        if (check_entry(passwords, file->credentials[i], err) < 0)
            return json_config_locate(text, arena_printf(&arena, "credentials[%zu]", i), err);
        add(passwords, file->credentials[i]);
    }
    return file ? 0 : -1;
}

/* JSON that follows a comment counts as JSON, so that it is refused as such rather than misread as
 * columns. */
static bool is_json(const char *text)
{
    for (;;) {
        text += strspn(text, " \t\n");
        if (*text != '#' && !text_starts_with(text, "//"))
            return *text == '{' || *text == '[';
        text += strcspn(text, "\n");
    }
}

static int read_entries(struct passwords *passwords, const char *text, struct error *err)
{
    /* JSON is read from the original, since a secret in quotes must be kept as it is. */
    AUTO_FREE char *lines = text_clean(xstrdup(text), CLEAN_EVERYWHERE);
    int result =
        is_json(lines) ? read_json(passwords, text, err) : read_lines(passwords, lines, err);
    if (result == 0 && !passwords->count)
        return error_set(err, "it has no credentials; expected {\"credentials\": "
                              "[{\"principal\": ..., \"secret\": ...}]}");
    return result;
}

struct passwords *passwords_load(const char *path, struct error *err)
{
    AUTO_FREE char *text = file_read_text(path, err);
    struct passwords *passwords = xcalloc(1, sizeof(*passwords));
    struct stat status;
    if (!text || read_entries(passwords, text, err) < 0) {
        if (text)
            error_in_file(err, path);
        error_in_flag(err, "credentials");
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

const char *passwords_digest(const struct passwords *passwords, const char *principal)
{
    const struct password *password = map_get(&passwords->by_principal, principal);
    return password ? password->digest : NULL;
}

RefusalCode passwords_check(const struct passwords *passwords, const char *principal,
                            const char *secret, enum password_place place,
                            struct identity *identity, struct error *err)
{
    const char *wanted = passwords_digest(passwords, principal);
    char digest[DIGEST_TEXT_SIZE];
    digest_bytes(secret, strlen(secret), digest);
    bool knows_secret = wanted && CRYPTO_memcmp(digest, wanted, DIGEST_TEXT_SIZE) == 0;
    return passwords_admit(passwords, principal, knows_secret, place, identity, err);
}

RefusalCode passwords_admit(const struct passwords *passwords, const char *principal,
                            bool knows_secret, enum password_place place, struct identity *identity,
                            struct error *err)
{
    const struct password *password = map_get(&passwords->by_principal, principal);
    if (!password || !knows_secret) {
        error_set(
            err,
            "the principal '%.255s' is not in the master's --credentials, or its secret is wrong",
            principal);
        return REFUSAL_CODE_UNAUTHENTICATED;
    }
    if (password->is_system_account) {
        error_set(err,
                  "the principal '%.255s' has the name of a system account; its entry in the "
                  "master's --credentials must name the `user` to run as",
                  principal);
        return REFUSAL_CODE_FORBIDDEN;
    }
    if (password->is_for_agents_only && place != PASSWORD_AT_AGENT) {
        error_set(err,
                  "the principal '%.255s' has `agents_only` in the master's --credentials, so only "
                  "agents take its secret; use another for the master",
                  principal);
        return REFUSAL_CODE_FORBIDDEN;
    }
    *identity = password->identity;
    return 0;
}

#include "agent/api/password_checks.h"

#include "common/base/system.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "common/net/guess_limit.h"
#include "common/net/secret_proof.h"

enum {
    VERDICT_LIFETIME_MS = MINUTE_MS,
    GUESSES_AT_ONCE = 10,
    GUESS_INTERVAL_MS = SECOND_MS,
    MAX_UNDECIDED = 256
};

static const char NO_MASTER[] = "this agent has its master check a password, and has no master "
                                "now; try again, or use a certificate";

struct password_checks {
    struct api_server *server;
    char key[DIGEST_TEXT_SIZE];
    struct guess_limit guesses;
    struct map by_digest;
    struct list undecided;
    struct list decided; /* the oldest first */
};

struct password_check {
    struct password_checks *checks;
    char digest[DIGEST_TEXT_SIZE];
    char *source; /* that was charged for it */
    struct link link;

    /* The verdict. */
    int64_t expires_ms;
    enum http_status status;
    char *refusal;
    struct identity user;
};

static void forget(struct password_check *check)
{
    map_remove(&check->checks->by_digest, check->digest);
    list_remove(&check->link);
    free(check->source);
    free(check->refusal);
    free(check);
}

static void forget_expired(struct password_checks *checks, int64_t now_ms)
{
    LIST_DRAIN (check, &checks->decided, struct password_check, link) {
        if (check->expires_ms > now_ms)
            break;
        forget(check);
    }
}

static enum http_status status_of(const Refusal *refusal)
{
    if (refusal && refusal->code == REFUSAL_CODE_UNAUTHENTICATED)
        return HTTP_UNAUTHORIZED;
    if (refusal && refusal->code == REFUSAL_CODE_FORBIDDEN)
        return HTTP_FORBIDDEN;
    return refusal && refusal->code == REFUSAL_CODE_LIMIT ? HTTP_TOO_MANY_REQUESTS
                                                          : HTTP_UNAVAILABLE;
}

static void on_answer(void *argument, const Frame *answer)
{
    struct password_check *check = argument;
    struct password_checks *checks = check->checks;
    if (answer && answer->body_case == FRAME_BODY_PASSWORD_USER) {
        check->status = HTTP_OK;
        check->user = identity_of(IDENTITY_USER, answer->password_user->user);
        check->user.no_system_account = answer->password_user->no_system_account;
        guess_limit_refund(&checks->guesses, check->source);
    } else {
        const Refusal *refusal =
            answer && answer->body_case == FRAME_BODY_REFUSAL ? answer->refusal : NULL;
        check->status = status_of(refusal);
        check->refusal = xstrdup(refusal ? refusal->message : NO_MASTER);
    }
    check->expires_ms = clock_monotonic_ms() + VERDICT_LIFETIME_MS;
    list_remove(&check->link);
    list_append(&checks->decided, &check->link);
    http_retry_authentication(checks->server->http);
    /* These two say nothing of the password. */
    if (check->status == HTTP_UNAVAILABLE || check->status == HTTP_TOO_MANY_REQUESTS)
        forget(check);
}

/* Returns NULL if it has refused the request. */
static struct password_check *ask(struct password_checks *checks, struct http_request *request,
                                  const struct http_password *password, const char *digest,
                                  const char *source)
{
    const struct api_server_settings *settings = &checks->server->settings;
    if (checks->undecided.count >= MAX_UNDECIDED) {
        http_refuse(request, HTTP_TOO_MANY_REQUESTS,
                    "%d passwords are waiting for the master to check them; try again",
                    MAX_UNDECIDED);
        return NULL;
    }
    struct password_check *check =
        NEW(struct password_check, .checks = checks, .source = xstrdup(source));
    memcpy(check->digest, digest, DIGEST_TEXT_SIZE);
    map_put(&checks->by_digest, check->digest, check);
    list_append(&checks->undecided, &check->link);
    PasswordCheck *question =
        MSG(PasswordCheck, .principal = password->principal, .secret = password->secret);
    if (settings->ask_master(settings->context, FRAME(CHECK_PASSWORD, .check_password = question),
                             on_answer, check))
        return check;
    forget(check);
    http_refuse(request, HTTP_UNAVAILABLE, "%s", NO_MASTER);
    return NULL;
}

static bool apply_verdict(const struct password_check *check, struct http_request *request)
{
    if (check->link.list == &check->checks->undecided)
        http_defer_authentication(request);
    else if (check->status == HTTP_OK)
        request->identity = check->user;
    else if (check->status == HTTP_UNAUTHORIZED)
        ways_in_challenge(request, AGENT_REALM, check->refusal);
    else
        http_refuse(request, check->status, "%s", check->refusal);
    return check->status == HTTP_OK;
}

bool password_checks_authenticate(struct password_checks *checks, struct http_request *request,
                                  const struct http_password *password)
{
    const struct http_client *client = request->client;
    const char *source = client->is_local
                             ? arena_printf(&request->arena, "uid %u", client->uid)
                             : arena_strdup(&request->arena, address_ip(&client->address).text);
    int64_t now_ms = clock_monotonic_ms();
    /* This comes first, or a remembered verdict would let a guess be tested without limit. */
    if (!request->was_deferred && !guess_limit_allows(&checks->guesses, source, now_ms)) {
        http_refuse(request, HTTP_TOO_MANY_REQUESTS,
                    "too many wrong passwords have come from %s; try again in a second", source);
        return false;
    }
    const char *pair =
        arena_printf(&request->arena, "%s:%s", password->principal, password->secret);
    char digest[DIGEST_TEXT_SIZE];
    keyed_digest(checks->key, pair, strlen(pair), digest);
    forget_expired(checks, now_ms);
    const struct password_check *check = map_get(&checks->by_digest, digest);
    if (!check) {
        guess_limit_count(&checks->guesses, source, now_ms);
        check = ask(checks, request, password, digest, source);
    }
    return check && apply_verdict(check, request);
}

void password_checks_forget_verdicts(struct password_checks *checks)
{
    forget_expired(checks, INT64_MAX);
}

struct password_checks *password_checks_create(struct api_server *server)
{
    struct password_checks *checks =
        NEW(struct password_checks, .server = server,
            .guesses = { .burst = GUESSES_AT_ONCE, .interval_ms = GUESS_INTERVAL_MS });
    unsigned char key[DIGEST_TEXT_SIZE / 2];
    random_bytes(key, sizeof(key));
    text_hex(checks->key, key, sizeof(key));
    return checks;
}

void password_checks_destroy(struct password_checks *checks)
{
    if (!checks)
        return;
    password_checks_forget_verdicts(checks);
    LIST_DRAIN (check, &checks->undecided, struct password_check, link)
        forget(check);
    map_free(&checks->by_digest);
    guess_limit_free(&checks->guesses);
    free(checks);
}

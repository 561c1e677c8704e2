/* masterctl token create, list and revoke; cert issue and cert revoke. */
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/net/join_token.h"
#include "tools/masterctl/commands/commands.h"
#include "tools/masterctl/lib/listing.h"

struct options {
    int64_t lifetime_ms;
    const char *hostname;
    const char *address;
    const char *out;
    bool is_operator;
};

#define OPTION(member) offsetof(struct options, member)

int command_token_create(struct ctl *ctl)
{
    static const struct flag flags[] = {
        { "for", FLAG_DURATION, OPTION(lifetime_ms), "1d",
          "How long any number of agents can join with it.", .minimum = SECOND_MS },
        { "hostname", FLAG_TEXT, OPTION(hostname), NULL,
          "Make it good only for agents with this hostname." },
        { 0 },
    };
    struct options options = { 0 };
    ctl_parse(ctl, flags, &options, 0);
    const Frame *answer =
        ctl_ask(ctl,
                FRAME(CREATE_TOKEN,
                      .create_token = MSG(CreateToken, .lifetime_ms = (uint64_t)options.lifetime_ms,
                                          .hostname = options.hostname)),
                FRAME_BODY_TOKEN);
    if (!answer)
        return EXIT_FAILURE;
    puts(answer->token->token);
    return EXIT_SUCCESS;
}

static void add_token(struct table *table, const void *view)
{
    const TokenView *token = view;
    table_cell(table, "%s", token->id);
    table_cell(table, "%s", text_or(token->hostname, "any"));
    table_cell(table, "%s", token->creator);
    table_cell(table, "%s", format_moment(token->created_time).text);
    table_cell(table, "%s", format_moment(token->expires_time).text);
    table_cell(table, "%s", token->state);
}

int command_token_list(struct ctl *ctl)
{
    return listing_print(ctl,
                         &(struct list_kind){ .kind = LIST_REQUEST_KIND_TOKENS,
                                              .field = "tokens",
                                              .headings = "ID,HOST,CREATOR,CREATED,EXPIRES,STATE",
                                              .add_row = add_token });
}

/* A whole token is turned into its id here, so that its secret reaches no audit entry. */
int command_token_revoke(struct ctl *ctl)
{
    ctl_parse(ctl, NULL, NULL, 1);
    const char *id = ctl->flags.operands.items[0];
    char digest[DIGEST_TEXT_SIZE];
    struct error not_a_token;
    if (join_token_read_pin(id, digest, &not_a_token) == 0) {
        digest_bytes(id, strlen(id), digest);
        digest[TOKEN_ID_LENGTH] = '\0';
        id = digest;
    } else if (strlen(id) != TOKEN_ID_LENGTH) {
        ctl_usage_error(ctl, "expected a whole join token, or its id in `masterctl token list`");
    }
    int result = ctl_execute(ctl, FRAME(REVOKE_TOKEN, .revoke_token = MSG(RevokeToken, .id = id)));
    if (result == EXIT_SUCCESS)
        say("revoked join token %s; agents that have joined with it keep their certificates", id);
    return result;
}

static const char *address_for_others(struct ctl *ctl)
{
    const MasterInfo *info = ctl->master_info;
    if (!ctl->destination.socket_path)
        return ctl->destination.name;
    AUTO_FREE char *address =
        address_join(text_or(info->hostname, "localhost"), (uint16_t)info->port);
    const char *all = arena_strdup(&ctl->flags.arena, address);
    for (size_t i = 0; ctl->term && i < ctl->term->n_standbys; i++)
        all = arena_printf(&ctl->flags.arena, "%s,%s", all, ctl->term->standbys[i]);
    return all;
}

static int write_client_file(const char *path, const char *text, struct error *err)
{
    struct stat status;
    if (!text_equal(path, "-"))
        return file_replace(path, text, 0600, err);
    /* A file that the shell has just made for us is usually readable by all. */
    if (fstat(STDOUT_FILENO, &status) == 0 && S_ISREG(status.st_mode))
        fchmod(STDOUT_FILENO, 0600);
    fputs(text, stdout);
    return 0;
}

static void check_issue_options(struct ctl *ctl, struct options *options, const char *user)
{
    struct destination destination = { 0 };
    struct error err;
    int result = options->address ? destination_parse(&destination, options->address, &err) : 0;
    destination_free(&destination);
    if (result < 0 || check_user_name(user, &err) < 0)
        ctl_usage_error(ctl, "%s", err.text);
    /* A private key is not for the screen. */
    if (!options->out)
        options->out =
            isatty(STDOUT_FILENO) ? arena_printf(&ctl->flags.arena, "%s.pem", user) : "-";
    if (!text_equal(options->out, "-") && access(options->out, F_OK) == 0)
        ctl_usage_error(ctl, "%s exists; remove it, or name another file with --out", options->out);
}

int command_cert_issue(struct ctl *ctl)
{
    static const struct flag flags[] = {
        { "operator", FLAG_BOOL, OPTION(is_operator), NULL, "Make its holder an operator." },
        { "for", FLAG_DURATION, OPTION(lifetime_ms), "365d", "How long it is good for.",
          .minimum = SECOND_MS },
        { "out", FLAG_PATH, OPTION(out), NULL,
          "The file to create. By default stdout or, if that is a terminal, USER.pem." },
        { "address", FLAG_TEXT, OPTION(address), NULL,
          "The HOST:PORT at which its holder reaches the master, if not the master's own name." },
        { 0 },
    };
    struct options options = { 0 };
    ctl_parse(ctl, flags, &options, 1);
    const char *user = ctl->flags.operands.items[0];
    check_issue_options(ctl, &options, user);

    AUTO_CREDENTIAL struct credential credential = { .key = key_generate() };
    IssueCertificate *issue =
        MSG(IssueCertificate, .user = user, SET(is_operator, options.is_operator),
            .lifetime_ms = (uint64_t)options.lifetime_ms,
            .public_key = key_to_public_der(credential.key, &ctl->flags.arena));
    const Frame *answer =
        ctl_ask(ctl, FRAME(ISSUE_CERTIFICATE, .issue_certificate = issue), FRAME_BODY_CERTIFICATE);
    if (!answer)
        return EXIT_FAILURE;
    credential_read(&credential, answer->certificate->pem);
    credential_read(&credential, answer->certificate->ca_pem);
    AUTO_FREE char *text = destination_client_file_text(
        options.address ? options.address : address_for_others(ctl), &credential);
    struct error err;
    if (write_client_file(options.out, text, &err) < 0) {
        say("%s", err.text);
        return EXIT_FAILURE;
    }
    say("issued certificate %s; %s should keep %s private, as ~/.config/mezzo/client.pem",
        answer->certificate->serial, user, text_equal(options.out, "-") ? "the file" : options.out);
    return EXIT_SUCCESS;
}

int command_cert_revoke(struct ctl *ctl)
{
    ctl_parse(ctl, NULL, NULL, 1);
    const Frame *answer =
        ctl_ask(ctl,
                FRAME(REVOKE_CERTIFICATE,
                      .revoke_certificate =
                          MSG(RevokeCertificate, .name_or_serial = ctl->flags.operands.items[0])),
                FRAME_BODY_LISTING);
    for (size_t i = 0; answer && i < answer->listing->n_certificates; i++) {
        const CertificateView *revoked = answer->listing->certificates[i];
        say("revoked certificate %s of the %s %s", revoked->serial, revoked->kind, revoked->name);
    }
    return answer ? EXIT_SUCCESS : EXIT_FAILURE;
}

#include "common/client/login.h"

#include <unistd.h>

#include "common/base/text.h"
#include "common/net/secret_proof.h"
#include "common/net/socket_owner.h"

Login *login_describe(const struct destination *destination, SSL *tls, struct arena *arena)
{
    if (!destination->lacks_certificate || !*destination->secret_digest)
        return NULL;
    char *proof = arena_alloc(arena, DIGEST_TEXT_SIZE);
    secret_proof_make(tls, destination->secret_digest, PROOF_OF_CALLER, proof);
    return ARENA_MSG(arena, Login, .principal = destination->principal,
                     .run_id = destination->run_id, .proof = proof);
}

/* Any user can take the port of a master that is down, and would learn what our tasks hold. */
static int check_listener(struct stream *stream, struct error *err)
{
    uid_t owner;
    if (!socket_owner(stream_fd(stream), &owner))
        return error_set(err, "the master is on another host");
    return owner == geteuid() || uid_is_system_account(owner)
               ? 0
               : error_set(err, "the master on this host is run by another user, uid %u", owner);
}

static int note_socket(struct destination *destination, struct stream *stream, const char *path,
                       const MasterInfo *master, struct error *err)
{
    if (check_listener(stream, err) < 0)
        return -1;
    if (!path || *path != '/' || !master)
        return error_set(err, "the master names no socket");
    if (access(path, F_OK) < 0)
        return error_set(err, "the master's socket is not here, as behind a tunnel");
    replace_string(&destination->next_socket, path);
    replace_string(&destination->expected_master, master->id);
    return 0;
}

bool login_may_move(struct destination *destination, struct stream *stream, const Refusal *refusal)
{
    struct error why_not;
    return destination->lacks_certificate && !*destination->secret_digest &&
           note_socket(destination, stream, refusal->socket_path, refusal->leader, &why_not) == 0;
}

void login_move(struct destination *destination)
{
    struct destination moved = { .expected_master = xstrdup(destination->expected_master) };
    struct error impossible;
    destination_parse(&moved, destination->next_socket, &impossible);
    destination_free(destination);
    *destination = moved;
}

static int check_same_master(struct destination *destination, const Welcome *welcome,
                             struct error *err)
{
    if (!welcome->master || !text_equal(welcome->master->id, destination->expected_master))
        return error_set(err, "this is not the master that was dialled, which is behind a tunnel");
    replace_string(&destination->expected_master, NULL);
    return 0;
}

enum login_result login_conclude(struct destination *destination, struct stream *stream,
                                 const Welcome *welcome, struct error *err)
{
    struct error why;
    if (destination->expected_master) {
        if (check_same_master(destination, welcome, &why) == 0)
            return LOGIN_DONE;
    } else if (!destination->lacks_certificate ||
               (*destination->secret_digest &&
                secret_proof_is_right(stream_tls(stream), destination->secret_digest,
                                      PROOF_OF_MASTER, welcome->proof))) {
        return LOGIN_DONE;
    } else if (note_socket(destination, stream, welcome->socket_path, welcome->master, &why) == 0) {
        return LOGIN_MOVED;
    }
    AUTO_FREE char *usual = destination_default_client_file();
    error_set(err,
              "%s%s, so reaching it takes a client file. Have an operator run `masterctl cert "
              "issue YOUR_NAME`, and save the result as %s",
              why.text, destination->principal ? " and has no --credentials" : "", usual);
    return LOGIN_FAILED;
}

#include "common/client/login.h"

#include <unistd.h>

#include "common/base/text.h"
#include "common/net/proof.h"
#include "common/net/socket_owner.h"

Login *login_describe(const struct destination *destination, SSL *tls, struct arena *arena)
{
    if (!destination->lacks_certificate || !*destination->secret_digest)
        return NULL;
    char *proof = arena_alloc(arena, DIGEST_TEXT_SIZE);
    proof_make(tls, destination->secret_digest, PROOF_OF_CALLER, proof);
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

enum login_result login_conclude(struct destination *destination, struct stream *stream,
                                 const Welcome *welcome, struct error *err)
{
    if (*destination->secret_digest &&
        proof_is_right(stream_tls(stream), destination->secret_digest, PROOF_OF_MASTER,
                       welcome->proof))
        return LOGIN_DONE;
    struct error why;
    error_set(&why, "the master names no socket");
    if (check_listener(stream, &why) == 0 && welcome->socket_path && *welcome->socket_path == '/') {
        destination_free(destination);
        destination_parse(destination, welcome->socket_path, err);
        return LOGIN_MOVED;
    }
    AUTO_FREE char *usual = default_client_file();
    error_set(err,
              "%s%s, so reaching it takes a client file. Have an operator run `masterctl cert "
              "issue YOUR_NAME`, and save the result as %s",
              why.text, destination->principal ? " and has no --credentials" : "", usual);
    return LOGIN_FAILED;
}

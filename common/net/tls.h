/* TLS 1.3 for both ends.
 *
 * The handshake proves only that the peer holds its certificate's key. The certificate is verified
 * straight afterwards, by tls_identify_client or tls_check_master, before any data is exchanged.
 * That way a refusal can be a sentence rather than an alert number. */
#pragma once

#include <openssl/ssl.h>

#include "common/net/certificate.h"

#define HTTP_ALPN "http/1.1"

SSL_CTX *tls_server_context(const struct credential *credential, struct error *err);
/* With a NULL credential the client shows no certificate, and needs a pin to check the master. */
SSL_CTX *tls_client_context(const struct credential *credential, struct error *err);

/* A client trusts one CA, and a master has two while they are rotated. So a client names its CA by
 * SNI: its credential's, or the one with this certificate digest. */
void tls_ask_for_ca(SSL_CTX *client, const char *digest);
/* Has `other`, which is taken over, serve the clients that ask for `ca`. */
void tls_serve_also(SSL_CTX *server, SSL_CTX *other, const X509 *ca);

/* Creates the client's end of a new connection, for FRAMES_ALPN or HTTP_ALPN. */
SSL *tls_new_client(SSL_CTX *context, const char *protocol);

bool tls_chose_frames(const SSL *tls);
/* Succeeds for a client without a certificate, and leaves its identity unauthenticated. */
int tls_identify_client(SSL *tls, struct identity *identity, struct error *err);
/* Is like tls_identify_client, but leaves the expiry of an agent's certificate for the caller to
 * check. */
int tls_identify_client_or_expired_agent(SSL *tls, struct identity *identity, struct error *err);
/* The master must be certified by the context's CA or, if `pin` is not empty, by the CA with that
 * digest; and either as a Mezzo master or, like any web server, for `host`, which may be NULL. */
int tls_check_master(SSL *tls, const char *host, const char *pin, struct error *err);
/* Checks that the credential's certificate is valid today as a server's, under its CA. */
int tls_check_own_certificate(const struct credential *credential, struct error *err);

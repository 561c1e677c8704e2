/* Keeps the record of each certificate, and decides which are revoked and who may have a new
 * one. */
#pragma once

#include "master/core/credentials/internal.h"

bool certificate_is_of_agent(const CertificateRow *row);

/* Closes the connections whose certificates are now refused, and tells every agent. Call this after
 * the CAs have changed. */
void certificates_review_peers(struct master *master);
/* Records `ca` as the issuer of the certificates that were stored without one. */
void certificates_note_issuer(struct master *master, const char *ca);

/* Erases the certificates that expired long ago, unless they are revoked. */
void certificates_sweep(struct master *master);
void certificates_destroy(struct master *master);

/* Certificates: which exist, which are revoked, and who may have a new one. */
#pragma once

#include "master/core/credentials/internal.h"

/* After the CAs have changed. */
void credentials_review_peers(struct master *master);
/* For those that were stored without their CA. */
void credentials_note_issuer(struct master *master, const char *ca);

bool certificate_is_of_agent(const CertificateRow *row);

/* Erases those that expired long ago. */
void certificates_sweep(struct master *master);
void certificates_destroy(struct master *master);

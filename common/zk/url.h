/* Parses zk://[USER:PASSWORD@]HOST[:PORT][,HOST[:PORT]...]/PATH. The struct starts zeroed and owns
 * its strings; call zk_url_free even after a failure. */
#pragma once

#include "common/base/text.h"
#include "common/net/address.h"

enum { ZK_USUAL_PORT = 2181 };

struct zk_url {
    struct endpoints servers;
    char *path;
    char *credentials; /* "user:password", or NULL */
    char *shown;       /* the URL without its credentials */
};

bool zk_is_url(const char *text);
/* No error quotes the password. */
int zk_url_parse(struct zk_url *url, const char *text, struct error *err);
void zk_url_free(struct zk_url *url);

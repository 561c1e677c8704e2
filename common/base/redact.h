/* Takes the password out of a setting, so that it can be printed, logged or served. It is apart
 * from common/zk because the flags show their values, and know nothing of networks. */
#pragma once

#include "common/base/arena.h"

#define ZK_URL_SCHEME "zk://"

/* Returns a zk:// URL without its "USER:PASSWORD@", in `arena`. Any other text, and NULL, come back
 * as they are. */
const char *redact_zk_url(const char *text, struct arena *arena);

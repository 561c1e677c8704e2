/* Takes the password out of a setting, so that it can be printed, logged or served. It is apart
 * from common/zk because the flags show their values, and know nothing of networks. */
#pragma once

#include "common/base/arena.h"

#define ZK_URL_SCHEME "zk://"

/* Returns a zk:// URL without its "USER:PASSWORD@", in `arena`. Any other text, and NULL, come back
 * as they are. */
const char *zk_url_without_password(const char *text, struct arena *arena);

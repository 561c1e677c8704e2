/* A task's account, as it crosses from whoever has looked it up to the shim. The shim cannot look
 * for itself: it is linked statically, and directory services are plug-ins. */
#pragma once

#include "agent/runtime/packet.h"
#include "common/base/users.h"

void account_describe(const struct user_account *account, struct buf *packet);
/* Of the packet's `user`: from the packet if it is described there, or else from mezzo-account. It
 * lasts until the process ends. */
int account_find(const struct packet *packet, struct user_account *account, struct error *err);

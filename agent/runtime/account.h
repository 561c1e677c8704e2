/* Passes a task's user account to the shim. The shim cannot look a user up itself: it is linked
 * statically, and directory services are plug-ins. */
#pragma once

#include "agent/runtime/packet.h"
#include "common/base/users.h"

/* Adds the account to a packet. */
void account_describe(const struct user_account *account, struct buf *packet);
/* Finds the account of the packet's `user`: in the packet if it is described there, or else by
 * running mezzo-account. The result lasts until the process ends. */
int account_find(const struct packet *packet, struct user_account *account, struct error *err);

/* mezzo-account USER: looks a user up for the shim, and prints the answer as a packet. */
#include <stdio.h>
#include <unistd.h>

#include "agent/runtime/account.h"
#include "common/base/file.h"

int main(int argc, char **argv)
{
    if (argc != 2) {
        fputs("mezzo-account is started by mezzo-agent, and is of no use by itself\n", stderr);
        return EXIT_FAILURE;
    }
    AUTO(user_account_free) struct user_account account = { 0 };
    AUTO_BUF struct buf packet = { 0 };
    struct error err;
    packet_begin(&packet, VERB_ACCOUNT, "");
    if (user_look_up(argv[1], &account, &err) == 0)
        account_describe(&account, &packet);
    else
        packet_add_text(&packet, KEY_MESSAGE, "%s", err.text);
    return write_all(STDOUT_FILENO, packet.data, packet.length) < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

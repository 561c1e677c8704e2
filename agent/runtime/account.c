#include "agent/runtime/account.h"

#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/arena.h"
#include "common/base/file.h"

void account_describe(const struct user_account *account, struct buf *packet)
{
    packet_add_text(packet, KEY_ACCOUNT, "%s", account->name);
    packet_add_text(packet, KEY_HOME, "%s", account->home);
    packet_add_number(packet, KEY_UID, account->uid);
    packet_add_number(packet, KEY_GID, account->gid);
    for (size_t i = 0; i < account->group_count; i++)
        packet_add_item(packet, KEY_MEMBER_OF, "%u", account->groups[i]);
}

static int ask_helper(const char *user, struct buf *answer, struct error *err)
{
    AUTO_FREE char *program = path_beside_program("mezzo-account");
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return error_sys(err, errno, "create a pipe");
    AUTO_CLOSE int output = ends[0];
    pid_t pid;
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    int problem = posix_spawn(&pid, program, &actions, NULL,
                              (char *[]){ program, (char *)user, NULL }, environ);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    if (problem)
        return error_sys(err, problem, "start %s", program);
    char piece[1024];
    for (ssize_t got; (got = read(output, piece, sizeof(piece))) > 0;)
        buf_add(answer, piece, (size_t)got);
    waitpid(pid, NULL, 0);
    if (!answer->length || packet_size(answer->data, answer->length) != answer->length)
        return error_set(err, "look up the user '%s': %s gave no answer", user, program);
    return 0;
}

int account_find(const struct packet *packet, struct user_account *account, struct error *err)
{
    static struct buf answer;
    static struct arena arena;
    struct packet source = *packet;
    if (!packet_text_or_null(packet, KEY_ACCOUNT)) {
        if (ask_helper(packet_text(packet, KEY_USER), &answer, err) < 0)
            return -1;
        source = packet_open(answer.data);
    }
    if (!packet_text_or_null(&source, KEY_ACCOUNT))
        return error_set(err, "%s", packet_text(&source, KEY_MESSAGE));
    *account = (struct user_account){ .name = (char *)packet_text(&source, KEY_ACCOUNT),
                                      .home = (char *)packet_text(&source, KEY_HOME),
                                      .uid = (uid_t)packet_number(&source, KEY_UID),
                                      .gid = (gid_t)packet_number(&source, KEY_GID) };
    for (const char *group = packet_first(&source, KEY_MEMBER_OF); group;
         group = packet_next(&source, KEY_MEMBER_OF, group))
        ARENA_APPEND(&arena, account->groups, account->group_count,
                     (gid_t)strtoul(group, NULL, 10));
    return 0;
}

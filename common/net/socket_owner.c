#include "common/net/socket_owner.h"

#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/tcp.h>

#include "common/net/address.h"

struct query {
    struct nlmsghdr header;
    struct inet_diag_req_v2 request;
};

struct answer {
    struct nlmsghdr header;
    struct inet_diag_msg socket;
};

static void store_ip(uint32_t *out, const struct address *address)
{
    if (address->any.sa_family == AF_INET)
        memcpy(out, &address->v4.sin_addr, sizeof(address->v4.sin_addr));
    else
        memcpy(out, &address->v6.sin6_addr, sizeof(address->v6.sin6_addr));
}

static struct query ask_for(const struct address *theirs, const struct address *ours)
{
    struct query query = {
        .header = { .nlmsg_len = sizeof(query),
                    .nlmsg_type = SOCK_DIAG_BY_FAMILY,
                    .nlmsg_flags = NLM_F_REQUEST },
        .request = { .sdiag_family = (uint8_t)theirs->any.sa_family,
                     .sdiag_protocol = IPPROTO_TCP,
                     .id = { .idiag_sport = htons(address_port(theirs)),
                             .idiag_dport = htons(address_port(ours)),
                             .idiag_if =
                                 theirs->any.sa_family == AF_INET6 ? theirs->v6.sin6_scope_id : 0,
                             .idiag_cookie = { INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE } } },
    };
    store_ip(query.request.id.idiag_src, theirs);
    store_ip(query.request.id.idiag_dst, ours);
    return query;
}

/* A closed socket has no inode, and is reported as root's. Where there is no such connection, the
 * kernel may answer with whoever listens on that port. */
static bool is_open_connection(const struct inet_diag_msg *found)
{
    return found->idiag_inode != 0 &&
           (found->idiag_state == TCP_ESTABLISHED || found->idiag_state == TCP_FIN_WAIT1 ||
            found->idiag_state == TCP_FIN_WAIT2);
}

bool socket_owner(int fd, uid_t *uid)
{
    struct address theirs = address_unmapped(address_of_peer(fd));
    struct address ours = address_unmapped(address_of_socket(fd));
    if (theirs.any.sa_family != ours.any.sa_family)
        return false;
    struct query query = ask_for(&theirs, &ours);
    struct answer answer;
    AUTO_CLOSE int kernel = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
    if (kernel < 0 ||
        connect(kernel, (struct sockaddr *)&(struct sockaddr_nl){ .nl_family = AF_NETLINK },
                sizeof(struct sockaddr_nl)) < 0 ||
        send(kernel, &query, sizeof(query), 0) < 0 ||
        recv(kernel, &answer, sizeof(answer), MSG_DONTWAIT) < (ssize_t)sizeof(answer) ||
        answer.header.nlmsg_type != SOCK_DIAG_BY_FAMILY || !is_open_connection(&answer.socket))
        return false;
    *uid = answer.socket.idiag_uid;
    return true;
}

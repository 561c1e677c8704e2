#include "common/net/address.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <ifaddrs.h>
#include <limits.h>
#include <net/if.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "common/base/text.h"
#include "common/base/units.h"

enum { SOCKET_FLAGS = SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, BACKLOG = 65535 };
enum { KEEPALIVE_IDLE_S = 30, KEEPALIVE_INTERVAL_S = 10, KEEPALIVE_PROBES = 4 };

bool address_from_ip(struct address *address, const char *ip, uint16_t port)
{
    *address = (struct address){ .length = sizeof(address->v4),
                                 .v4 = { .sin_family = AF_INET, .sin_port = htons(port) } };
    if (inet_pton(AF_INET, ip, &address->v4.sin_addr) == 1)
        return true;
    *address = (struct address){ .length = sizeof(address->v6),
                                 .v6 = { .sin6_family = AF_INET6, .sin6_port = htons(port) } };
    return inet_pton(AF_INET6, ip, &address->v6.sin6_addr) == 1;
}

int address_resolve(const char *host, uint16_t port, struct address *found, size_t room,
                    struct error *err)
{
    AUTO_FREE char *service = xasprintf("%u", port);
    struct addrinfo *results = NULL;
    int problem =
        getaddrinfo(host, service, &(struct addrinfo){ .ai_socktype = SOCK_STREAM }, &results);
    if (problem)
        return error_set(err, "look up the name %s: %s", host, gai_strerror(problem));
    size_t count = 0;
    for (const struct addrinfo *result = results; result && count < room;
         result = result->ai_next) {
        found[count].length = MIN(result->ai_addrlen, (socklen_t)sizeof(found->v6));
        memcpy(&found[count].v6, result->ai_addr, found[count].length);
        count++;
    }
    freeaddrinfo(results);
    return (int)count;
}

int address_split(const char *text, uint16_t default_port, char **host, uint16_t *port,
                  struct error *err)
{
    bool bracketed = *text == '[';
    const char *start = bracketed ? text + 1 : text;
    size_t length = strcspn(start, bracketed ? "]" : ":");
    const char *rest = start + length;
    if (bracketed && *rest)
        rest++;
    int64_t number = default_port;
    bool bad_port = *rest && (*rest != ':' || parse_integer(rest + 1, &number, err) < 0);
    if (!length || strpbrk(text, "/, ") || bad_port || number < 1 || number > UINT16_MAX)
        return error_set(err, "'%s' is not HOST or HOST:PORT", text);
    *host = xstrndup(start, length);
    *port = (uint16_t)number;
    return 0;
}

char *address_join(const char *host, uint16_t port)
{
    return xasprintf(strchr(host, ':') ? "[%s]:%u" : "%s:%u", host, port);
}

int endpoints_parse(struct endpoints *endpoints, const char *text, uint16_t default_port,
                    struct error *err)
{
    AUTO_FREE char *copy = xstrdup(text);
    for (char *rest = copy; rest;) {
        struct endpoint one;
        const char *entry = text_trim(strsep(&rest, ","));
        if (address_split(entry, default_port, &one.host, &one.port, err) < 0)
            return -1;
        endpoints->items = xreallocarray(endpoints->items, endpoints->count + 1, sizeof(one));
        endpoints->items[endpoints->count++] = one;
    }
    return 0;
}

void endpoints_free(struct endpoints *endpoints)
{
    for (size_t i = 0; i < endpoints->count; i++)
        free(endpoints->items[i].host);
    free(endpoints->items);
    *endpoints = (struct endpoints){ 0 };
}

struct address address_of_machine(void)
{
    struct address address;
    struct ifaddrs *interfaces = NULL;
    address_from_ip(&address, "127.0.0.1", 0);
    if (getifaddrs(&interfaces) < 0)
        return address;
    for (const struct ifaddrs *at = interfaces; at; at = at->ifa_next) {
        if (at->ifa_addr && at->ifa_addr->sa_family == AF_INET &&
            (at->ifa_flags & (IFF_UP | IFF_LOOPBACK)) == IFF_UP) {
            memcpy(&address.v4, at->ifa_addr, sizeof(address.v4));
            break;
        }
    }
    freeifaddrs(interfaces);
    return address;
}

struct address address_of_socket(int fd)
{
    struct address address = { .length = sizeof(address.v6) };
    getsockname(fd, &address.any, &address.length);
    return address;
}

struct address address_of_peer(int fd)
{
    struct address address = { .length = sizeof(address.v6) };
    getpeername(fd, &address.any, &address.length);
    return address;
}

struct address address_unmapped(struct address address)
{
    if (address.any.sa_family != AF_INET6 || !IN6_IS_ADDR_V4MAPPED(&address.v6.sin6_addr))
        return address;
    struct address plain = { .length = sizeof(plain.v4),
                             .v4 = { .sin_family = AF_INET, .sin_port = address.v6.sin6_port } };
    memcpy(&plain.v4.sin_addr, &address.v6.sin6_addr.s6_addr[12], sizeof(plain.v4.sin_addr));
    return plain;
}

struct ip_text address_ip(const struct address *address)
{
    struct ip_text out = { "" };
    struct address plain = address_unmapped(*address);
    if (plain.any.sa_family == AF_INET)
        inet_ntop(AF_INET, &plain.v4.sin_addr, out.text, sizeof(out.text));
    else if (plain.any.sa_family == AF_INET6)
        inet_ntop(AF_INET6, &plain.v6.sin6_addr, out.text, sizeof(out.text));
    return out;
}

uint16_t address_port(const struct address *address)
{
    return ntohs(address->any.sa_family == AF_INET ? address->v4.sin_port : address->v6.sin6_port);
}

bool address_is_wildcard(const struct address *address)
{
    if (address->any.sa_family == AF_INET)
        return address->v4.sin_addr.s_addr == htonl(INADDR_ANY);
    return IN6_IS_ADDR_UNSPECIFIED(&address->v6.sin6_addr);
}

static void set_option(int fd, int level, int name, int value)
{
    setsockopt(fd, level, name, &value, sizeof(value));
}

void tune_tcp(int fd)
{
    set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
    set_option(fd, SOL_SOCKET, SO_KEEPALIVE, 1);
    set_option(fd, IPPROTO_TCP, TCP_KEEPIDLE, KEEPALIVE_IDLE_S);
    set_option(fd, IPPROTO_TCP, TCP_KEEPINTVL, KEEPALIVE_INTERVAL_S);
    set_option(fd, IPPROTO_TCP, TCP_KEEPCNT, KEEPALIVE_PROBES);
}

static int release(int *fd)
{
    int kept = *fd;
    *fd = -1;
    return kept;
}

int listen_tcp(const struct address *address, struct error *err)
{
    AUTO_CLOSE int fd = socket(address->any.sa_family, SOCKET_FLAGS, 0);
    if (fd >= 0) {
        set_option(fd, SOL_SOCKET, SO_REUSEADDR, 1);
        set_option(fd, IPPROTO_IPV6, IPV6_V6ONLY, 0);
        tune_tcp(fd); /* accepted sockets inherit it */
    }
    if (fd < 0 || bind(fd, &address->any, address->length) < 0 || listen(fd, BACKLOG) < 0)
        return error_sys(err, errno, "listen on port %u of %s", address_port(address),
                         address_is_wildcard(address) ? "every address" : address_ip(address).text);
    return release(&fd);
}

int connect_tcp(const struct address *address, struct error *err)
{
    AUTO_CLOSE int fd = socket(address->any.sa_family, SOCKET_FLAGS, 0);
    if (fd < 0 || (connect(fd, &address->any, address->length) < 0 && errno != EINPROGRESS))
        return error_sys(err, errno, "connect");
    tune_tcp(fd);
    return release(&fd);
}

/* A path too long for the address goes through /proc, by a descriptor left in *directory. */
static int unix_address(struct sockaddr_un *address, const char *path, int *directory)
{
    *address = (struct sockaddr_un){ .sun_family = AF_UNIX };
    const int room = sizeof(address->sun_path);
    const char *name = strrchr(path, '/');
    if (snprintf(address->sun_path, (size_t)room, "%s", path) < room)
        return 0;
    if (name) {
        AUTO_FREE char *parent = xstrndup(path, (size_t)(name - path));
        *directory = open(parent, O_PATH | O_DIRECTORY | O_CLOEXEC);
        if (*directory < 0)
            return -1;
        if (snprintf(address->sun_path, (size_t)room, "/proc/self/fd/%d%s", *directory, name) <
            room)
            return 0;
    }
    errno = ENAMETOOLONG;
    return -1;
}

int connect_unix(const char *path, struct error *err)
{
    struct sockaddr_un address;
    AUTO_CLOSE int directory = -1;
    AUTO_CLOSE int fd = socket(AF_UNIX, SOCKET_FLAGS, 0);
    if (fd < 0 || unix_address(&address, path, &directory) < 0 ||
        connect(fd, (struct sockaddr *)&address, sizeof(address)) < 0)
        return error_sys(err, errno, "connect");
    return release(&fd);
}

/* EAGAIN comes from a listener whose queue is full. */
bool unix_socket_is_served(const char *path)
{
    struct error err;
    AUTO_CLOSE int fd = connect_unix(path, &err);
    return fd >= 0 || err.sys == EAGAIN;
}

static int remove_stale_socket(const char *path, struct error *err)
{
    struct stat status;
    if (lstat(path, &status) < 0)
        return 0;
    if (!S_ISSOCK(status.st_mode))
        return error_set(err, "%s exists and is not a socket", path);
    if (unix_socket_is_served(path))
        return error_set(err, "another master listens on %s", path);
    return unlink(path) < 0 ? error_sys(err, errno, "remove the old socket %s", path) : 0;
}

int listen_unix(const char *path, struct error *err)
{
    if (remove_stale_socket(path, err) < 0)
        return -1;
    struct sockaddr_un address;
    AUTO_CLOSE int directory = -1;
    AUTO_CLOSE int fd = socket(AF_UNIX, SOCKET_FLAGS, 0);
    if (fd < 0 || unix_address(&address, path, &directory) < 0 ||
        bind(fd, (struct sockaddr *)&address, sizeof(address)) < 0 || chmod(path, 0666) < 0 ||
        listen(fd, BACKLOG) < 0)
        return error_sys(err, errno, "listen on %s", path);
    return release(&fd);
}

char *host_name(bool fully_qualified)
{
    char name[HOST_NAME_MAX + 1] = "localhost";
    gethostname(name, sizeof(name) - 1);
    struct addrinfo *found = NULL;
    if (!fully_qualified ||
        getaddrinfo(name, NULL, &(struct addrinfo){ .ai_flags = AI_CANONNAME }, &found) != 0)
        return xstrdup(name);
    /* Some hosts files put the machine's name on the line of "localhost". */
    bool better = found->ai_canonname && strncmp(found->ai_canonname, name, strlen(name)) == 0;
    char *full = xstrdup(better ? found->ai_canonname : name);
    freeaddrinfo(found);
    return full;
}

/* Socket addresses: reading them, showing them, listening and connecting. */
#pragma once

#include <netinet/in.h>
#include <sys/socket.h>

#include "common/base/error.h"

struct address {
    socklen_t length;
    union {
        struct sockaddr any;
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
    };
};

struct ip_text {
    char text[INET6_ADDRSTRLEN];
};

/* Accepts only a numeric IPv4 or IPv6 address. */
bool address_from_ip(struct address *address, const char *ip, uint16_t port);
/* Asks DNS, so it blocks. Returns how many addresses it stored, or -1. */
int address_resolve(const char *host, uint16_t port, struct address *found, size_t room,
                    struct error *err);
/* Reads "host", "host:port" or "[v6]:port". The caller frees *host. */
int address_split(const char *text, uint16_t default_port, char **host, uint16_t *port,
                  struct error *err);
/* Is the reverse of address_split. The caller frees the result. */
char *address_join(const char *host, uint16_t port);

struct endpoints {
    struct endpoint {
        char *host;
        uint16_t port;
    } * items;
    size_t count;
};

/* Reads one or more HOST:PORT, separated by commas. Free the result even after a failure. */
int endpoints_parse(struct endpoints *endpoints, const char *text, uint16_t default_port,
                    struct error *err);
void endpoints_free(struct endpoints *endpoints);

/* Returns this machine's first IPv4 address that is not loopback, or else 127.0.0.1. Asks no
 * DNS. */
struct address address_of_machine(void);
/* With `fully_qualified` it asks DNS, and so blocks. The caller frees the result. */
char *host_name(bool fully_qualified);
struct address address_of_socket(int fd);
struct address address_of_peer(int fd);
/* These two give an IPv4-mapped address as IPv4. */
struct address address_unmapped(struct address address);
struct ip_text address_ip(const struct address *address);
uint16_t address_port(const struct address *address);
bool address_is_wildcard(const struct address *address);

/* Each returns a non-blocking descriptor. connect_tcp returns before the connection is complete. */
int listen_tcp(const struct address *address, struct error *err);
int connect_tcp(const struct address *address, struct error *err);
/* Takes the place of a socket file that nobody listens on. Anyone may connect. */
int listen_unix(const char *path, struct error *err);
int connect_unix(const char *path, struct error *err);
bool unix_socket_is_served(const char *path);

/* Turns off the delay for small writes, and turns on keep-alive to notice a host that has
 * vanished. */
void tune_tcp(int fd);

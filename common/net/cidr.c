#include "common/net/cidr.h"

#include <limits.h>

#include "common/base/units.h"

struct network {
    struct address address;
    int64_t bits;
};

static bool bit_of(const struct address *address, int64_t index)
{
    const uint8_t *bytes = address->any.sa_family == AF_INET
                               ? (const uint8_t *)&address->v4.sin_addr
                               : address->v6.sin6_addr.s6_addr;
    return bytes[index / CHAR_BIT] & (0x80 >> index % CHAR_BIT);
}

static int parse_one(struct network *network, const char *text, struct error *err)
{
    AUTO_FREE char *ip = xstrndup(text, strcspn(text, "/"));
    const char *slash = strchr(text, '/');
    bool is_ip = address_from_ip(&network->address, ip, 0);
    int64_t all_bits = network->address.any.sa_family == AF_INET ? 32 : 128;
    network->bits = all_bits;
    if (!is_ip || (slash && parse_integer(slash + 1, &network->bits, err) < 0) ||
        network->bits < 0 || network->bits > all_bits)
        return error_set(err, "'%s' is not a network such as 10.0.0.0/8 or fd00::/8", text);
    /* A slip such as 10.1.2.3/2 for /32 would admit a quarter of the internet. */
    for (int64_t i = network->bits; i < all_bits; i++) {
        if (bit_of(&network->address, i))
            return error_set(err, "'%s' has bits set beyond its prefix; name the network itself",
                             text);
    }
    return 0;
}

int cidr_list_parse(struct cidr_list *networks, const char *text, struct arena *arena,
                    struct error *err)
{
    AUTO_FREE char *copy = xstrdup(text);
    for (char *rest = copy; rest;) {
        const char *entry = strsep(&rest, ", \t\n");
        struct network network;
        if (!*entry)
            continue;
        if (parse_one(&network, entry, err) < 0)
            return -1;
        ARENA_APPEND(arena, networks->items, networks->count, network);
    }
    return 0;
}

static bool contains(const struct network *network, const struct address *address)
{
    if (network->address.any.sa_family != address->any.sa_family)
        return false;
    for (int64_t i = 0; i < network->bits; i++) {
        if (bit_of(&network->address, i) != bit_of(address, i))
            return false;
    }
    return true;
}

bool cidr_list_contains(const struct cidr_list *networks, const struct address *address)
{
    struct address plain = address_unmapped(*address);
    for (size_t i = 0; i < networks->count; i++) {
        if (contains(&networks->items[i], &plain))
            return true;
    }
    return false;
}

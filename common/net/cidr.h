/* A list of IP networks. A zeroed struct is empty. */
#pragma once

#include "common/base/arena.h"
#include "common/net/address.h"

struct cidr_list {
    struct network *items;
    size_t count;
};

/* Reads networks such as "10.0.0.0/8, fd00::/8, 192.0.2.7", separated by commas or white space. */
int cidr_list_parse(struct cidr_list *networks, const char *text, struct arena *arena,
                    struct error *err);
bool cidr_list_contains(const struct cidr_list *networks, const struct address *address);

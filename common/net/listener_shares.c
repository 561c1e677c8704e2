/* Divides a listener's connections. Users share four fifths. The rest is a reserve for agents and
 * operators, and for new peers to show who they are. */
#include <inttypes.h>

#include "common/net/listener_internal.h"

enum { RESERVE_DIVISOR = 5, CROWDED_PERCENT = 90 };

static int64_t reserve_of(const struct listener *listener)
{
    return listener->limits.max_connections / RESERVE_DIVISOR;
}

static int64_t users_part_of(const struct listener *listener)
{
    return listener->limits.max_connections - reserve_of(listener);
}

static void describe_groups(struct buf *out, const char *label,
                            const struct connection_groups *groups)
{
    if (!groups->connections)
        return;
    buf_printf(out, "; %s hold %" PRId64 " (", label, groups->connections);
    connection_groups_describe(groups, out);
    buf_putc(out, ')');
}

static int describe(const struct listener *listener, const char *outcome, struct error *err)
{
    AUTO_BUF struct buf groups = { 0 };
    describe_groups(&groups, "users", &listener->users);
    describe_groups(&groups, "unidentified callers", &listener->unidentified);
    return error_set(err,
                     "%s: %zu of %" PRId64 " are in use (--max_connections, and the limit on open "
                     "files), and users may have %" PRId64 "%s",
                     outcome, listener->connections.count, listener->limits.max_connections,
                     users_part_of(listener), buf_text(&groups));
}

static void evict(struct listener *listener, struct group_entry *entry)
{
    struct error why;
    describe(listener, "connections have run out, so their largest holder loses this one", &why);
    connection_evict(connection_of_entry(entry), why.text);
}

int listener_make_room(struct listener *listener, struct error *err)
{
    if ((int64_t)listener->connections.count < listener->limits.max_connections)
        return 0;
    /* A user loses a connection here only if agents and operators have taken much of the reserve,
     * so unauthenticated peers cannot displace users, however many addresses they call from. */
    bool has_room_for_handshakes = listener->unidentified.connections > reserve_of(listener) / 2;
    struct group_entry *victim =
        has_room_for_handshakes ? NULL : connection_groups_pick_victim(&listener->users, 0);
    if (!victim)
        victim = connection_groups_pick_victim(&listener->unidentified, 0);
    if (!victim)
        return describe(listener, "agents and operators hold all connections", err);
    evict(listener, victim);
    return 0;
}

int listener_charge(struct listener *listener, struct group_entry *entry,
                    const struct identity *identity, struct error *err)
{
    enum identity_kind kind = identity->kind;
    if (kind == IDENTITY_OPERATOR || kind == IDENTITY_AGENT) {
        connection_groups_remove(entry);
        return 0;
    }
    if (kind == IDENTITY_UNAUTHENTICATED ||
        connection_groups_include(&listener->users, identity->name, entry))
        return 0;
    if (listener->users.connections >= users_part_of(listener)) {
        /* Two users who differ by one would otherwise take that one from each other for ever. */
        struct group_entry *victim = connection_groups_pick_victim(
            &listener->users, connection_groups_count(&listener->users, identity->name) + 1);
        if (!victim || victim == entry) {
            AUTO_FREE char *outcome =
                xasprintf("%s has a full share of connections", identity->name);
            return describe(listener, outcome, err);
        }
        evict(listener, victim);
    }
    connection_groups_add(&listener->users, identity->name, entry);
    return 0;
}

int listener_check_crowding(const struct listener *listener, struct error *err)
{
    bool is_crowded =
        100 * listener->users.connections >= CROWDED_PERCENT * users_part_of(listener) ||
        100 * (int64_t)listener->connections.count >=
            CROWDED_PERCENT * listener->limits.max_connections;
    return is_crowded ? describe(listener, "Connections are running out", err) : 0;
}

/* How the gate's connections are divided. Users share four fifths. The rest is a reserve for agents
 * and operators, and for new callers to show who they are. */
#include <inttypes.h>

#include "common/net/listener_internal.h"

enum { RESERVE_DIVISOR = 5, CROWDED_PERCENT = 90 };

static int64_t reserve_of(const struct listener *gate)
{
    return gate->limits.max_connections / RESERVE_DIVISOR;
}

static int64_t users_part_of(const struct listener *gate)
{
    return gate->limits.max_connections - reserve_of(gate);
}

static void describe_group(struct buf *out, const char *group, const struct holders *holders)
{
    if (!holders->connections)
        return;
    buf_printf(out, "; %s hold %" PRId64 " (", group, holders->connections);
    holders_describe(holders, out);
    buf_putc(out, ')');
}

static int describe(const struct listener *gate, const char *outcome, struct error *err)
{
    AUTO_BUF struct buf holders = { 0 };
    describe_group(&holders, "users", &gate->users);
    describe_group(&holders, "unidentified callers", &gate->unidentified);
    return error_set(err,
                     "%s: %zu of %" PRId64 " are in use (--max_connections, and the limit on open "
                     "files), and users may have %" PRId64 "%s",
                     outcome, gate->callers.count, gate->limits.max_connections,
                     users_part_of(gate), buf_text(&holders));
}

static void evict(struct listener *gate, struct holding *holding)
{
    struct error why;
    describe(gate, "connections have run out, so their largest holder loses this one", &why);
    caller_evict(caller_of_holding(holding), why.text);
}

int listener_make_room(struct listener *gate, struct error *err)
{
    if ((int64_t)gate->callers.count < gate->limits.max_connections)
        return 0;
    /* A user loses a connection here only if agents and operators have taken much of the reserve,
     * so strangers cannot displace users, however many addresses they call from. */
    bool has_room_for_handshakes = gate->unidentified.connections > reserve_of(gate) / 2;
    struct holding *victim = has_room_for_handshakes ? NULL : holders_pick(&gate->users, 0);
    if (!victim)
        victim = holders_pick(&gate->unidentified, 0);
    if (!victim)
        return describe(gate, "agents and operators hold all connections", err);
    evict(gate, victim);
    return 0;
}

int listener_charge(struct listener *gate, struct holding *holding, const struct identity *identity,
                    struct error *err)
{
    enum identity_kind kind = identity->kind;
    if (kind == IDENTITY_OPERATOR || kind == IDENTITY_AGENT) {
        holding_release(holding);
        return 0;
    }
    if (kind == IDENTITY_STRANGER || holders_include(&gate->users, identity->name, holding))
        return 0;
    if (gate->users.connections >= users_part_of(gate)) {
        /* Two users who differ by one would otherwise take that one from each other for ever. */
        struct holding *victim =
            holders_pick(&gate->users, holders_count(&gate->users, identity->name) + 1);
        if (!victim || victim == holding) {
            AUTO_FREE char *outcome =
                xasprintf("%s has a full share of connections", identity->name);
            return describe(gate, outcome, err);
        }
        evict(gate, victim);
    }
    holders_add(&gate->users, identity->name, holding);
    return 0;
}

int listener_check_crowding(const struct listener *gate, struct error *err)
{
    bool is_crowded =
        100 * gate->users.connections >= CROWDED_PERCENT * users_part_of(gate) ||
        100 * (int64_t)gate->callers.count >= CROWDED_PERCENT * gate->limits.max_connections;
    return is_crowded ? describe(gate, "Connections are running out", err) : 0;
}

/* A reserver records who made a dynamic reservation. The master notes this itself, because a
 * reservation's principal is only a label, and because equal reservations of two users merge into
 * one resource.
 *
 * The part of a reservation that is in no task or offer is "idle", and counts towards its maker's
 * share. The rest is charged with those tasks and offers. */
#pragma once

#include "master/core/base/state.h"

/* `made` and `undone` are reservations without volumes. */
void reservers_add(struct reservation_set *set, const char *user, const char *made_through,
                   const struct resources *made);
/* Takes from the user's own reservations first, then from those of unknown makers, then from
 * any. */
void reservers_subtract(struct master *master, struct reservation_set *set, const char *user,
                        const struct resources *undone);
/* Returns all that the user has reserved in the set. The caller frees it. */
struct resources reservers_made_by(const struct reservation_set *set, const char *user);
bool reservers_has_made(const struct reservation_set *set, const char *user,
                        const Resource *reservation);
/* Returns the id of the framework or run through which the user made all reservations for that
 * role; or NULL if there is no such one. */
const char *reservers_made_through(const struct reservation_set *set, const char *user,
                                   const Resource *reservation);
/* Returns whether version 0.1.0 made the reservation, which did not note the maker. */
bool reservers_maker_is_unknown(const struct reservation_set *set, const Resource *reservation);
/* Adds to `row` the users who have made any of its resources. */
void reservers_describe(const struct reservation_set *set, ReservationView *row,
                        struct arena *arena);

/* Charges the makers with what is idle. Call this when the agent's free resources have changed. */
void reservers_charge(struct master *master, const struct agent *agent);
/* Takes back those charges. */
void reservers_release(struct master *master, struct reservation_set *set);
/* Names the reservations that lie idle with no framework. */
void reservers_add_warnings(const struct master *master, ClusterStatus *status,
                            struct arena *arena);

Reservers *reservers_to_message(const struct reservation_set *set, struct arena *arena);
/* Call this once the set's `converted` is restored. `stored` may be NULL. */
int reservers_restore(struct reservation_set *set, const Reservers *stored, struct error *err);
void reservers_drop(struct master *master, struct reservation_set *set);

/* Who made each dynamic reservation. The master notes this itself, because a reservation's
 * principal is only a label, and because equal reservations of two users merge into one resource.
 *
 * The part of a reservation that no task or offer holds counts towards its maker's share. The rest
 * is charged with those tasks and offers. */
#pragma once

#include "master/core/base/state.h"

/* `made` and `undone` are reservations without volumes. */
void reservers_add(struct reservation_set *set, const char *user, const char *made_through,
                   const struct resources *made);
/* Takes from the user's own first. */
void reservers_subtract(struct master *master, struct reservation_set *set, const char *user,
                        const struct resources *undone);
struct resources reservers_made_by(const struct reservation_set *set, const char *user);
bool reservers_has_made(const struct reservation_set *set, const char *user,
                        const Resource *reservation);
/* What all of the user's reservations for that role were made through; NULL if they differ. */
const char *reservers_made_through(const struct reservation_set *set, const char *user,
                                   const Resource *reservation);
/* Whether it is of version 0.1.0, which did not note the maker. */
bool reservers_maker_is_unknown(const struct reservation_set *set, const Resource *reservation);
/* Adds those who have made any of the row's resources. */
void reservers_describe(const struct reservation_set *set, ReservationView *row,
                        struct arena *arena);

/* Call when what is free on the agent has changed. */
void reservers_charge(struct master *master, const struct agent *agent);
void reservers_release(struct master *master, struct reservation_set *set);
/* Names the reservations that lie idle with no framework. */
void reservers_add_warnings(const struct master *master, ClusterStatus *status,
                            struct arena *arena);

Reservers *reservers_to_message(const struct reservation_set *set, struct arena *arena);
/* After the set's `converted`. `stored` may be NULL. */
int reservers_restore(struct reservation_set *set, const Reservers *stored, struct error *err);
void reservers_drop(struct master *master, struct reservation_set *set);

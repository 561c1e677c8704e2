#include "master/config/blacklist_flags.h"

#include "master/core/master.h"

#define POLICY(member) offsetof(struct blacklist_policy, member)

const struct flag blacklist_flags[] = {
    { "auto_blacklist", FLAG_BOOL, POLICY(automatic), "true",
      "Find bad hosts, and keep work off them for a while. Entries by hand work either way." },
    { "blacklist_hold_failures", FLAG_INTEGER, POLICY(hold_failures), "3",
      "So many failures in a row hold a host back from that framework for a moment.",
      .minimum = 1 },
    { "blacklist_hold", FLAG_DURATION, POLICY(hold_ms), "250ms",
      "That moment. It doubles up to three times, unless the work fails elsewhere too.",
      .minimum = 1 },
    { "blacklist_failures", FLAG_INTEGER, POLICY(failures), "5",
      "So many in a row list the host for that framework, if its work does well elsewhere.",
      .minimum = 1 },
    { "blacklist_running_time", FLAG_DURATION, POLICY(running_ms), "10s",
      "A task that has run for this long counts as doing well.", .minimum = 1 },
    { "blacklist_users", FLAG_INTEGER, POLICY(users), "3",
      "When the work of so many users agrees, the host is listed for everyone.", .minimum = 2 },
    { "blacklist_flaps", FLAG_INTEGER, POLICY(flaps), "5",
      "So many unplanned reconnections of an agent list its host for everyone.", .minimum = 2 },
    { "blacklist_window", FLAG_DURATION, POLICY(window_ms), "10mins",
      "Failures, users' failure reports and reconnections are forgotten after this long.",
      .minimum = 1 },
    { "blacklist_timeout", FLAG_DURATION, POLICY(timeout_ms), "1mins",
      "How long a first automatic entry lasts. Each further one lasts twice as long.",
      .minimum = 1 },
    { "blacklist_max_timeout", FLAG_DURATION, POLICY(max_timeout_ms), "1hrs",
      "The longest that one lasts. A host that has been back for this long starts afresh.",
      .minimum = 1 },
    { "blacklist_max_percent", FLAG_INTEGER, POLICY(max_percent), "20",
      "The share of hosts that automatic entries may cover. One host always may be.",
      .minimum = 1 },
    { "max_blacklist_history", FLAG_INTEGER, POLICY(max_history), "1000",
      "How many ended entries are remembered." },
    { 0 },
};

/* The host filter is what the allocator asks about a host before it makes an offer there. The
 * blacklist answers, and lies above the allocator because it also acts on it. `framework` may be
 * NULL, for any framework. */
#pragma once

#include "master/core/base/state.h"

enum host_restriction { HOST_UNRESTRICTED, HOST_BLACKLISTED, HOST_BACKED_OFF };

struct host_filter {
    enum host_restriction (*restriction)(const struct master *master, const struct agent *agent,
                                         const struct framework *framework);
    /* While this returns true, an offer is for one task at a time. */
    bool (*is_on_probation)(const struct agent *agent, const struct framework *framework);
    /* Returns true, and fills in `trimmed`, if only that part of `offer` should be made. */
    bool (*trim_offer)(struct master *master, const struct agent *agent,
                       struct framework *framework, const struct resources *offer,
                       struct resources *trimmed);
    /* The framework sees the offers of such a machine after the others. */
    bool (*is_failing)(const struct framework *framework, const struct machine *machine);
};

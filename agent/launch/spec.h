/* Turns a launch into what the shim needs: the user, the program, its arguments and environment. */
#pragma once

#include "common/wire/pb.h"

struct launch_settings {
    const char *work_dir;
    const char *endpoint; /* the agent's, as ip:port */
    bool root_submissions;
    int64_t open_files; /* the soft limit that the agent was started with */
};

/* Adds to a "start" packet. */
void spec_describe(struct buf *packet, const RunLaunch *launch,
                   const struct launch_settings *settings);

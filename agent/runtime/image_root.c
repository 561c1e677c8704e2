#include "agent/runtime/image_root.h"

#include <errno.h>
#include <linux/capability.h>
#include <sched.h>
#include <sys/prctl.h>

#include "common/base/alloc.h"

/* These are Docker's, but for making devices, raw sockets, file capabilities and audit records. */
static const char *const names[] = {
    [CAP_CHOWN] = "CHOWN",
    [CAP_DAC_OVERRIDE] = "DAC_OVERRIDE",
    [CAP_FOWNER] = "FOWNER",
    [CAP_FSETID] = "FSETID",
    [CAP_KILL] = "KILL",
    [CAP_SETGID] = "SETGID",
    [CAP_SETUID] = "SETUID",
    [CAP_SETPCAP] = "SETPCAP",
    [CAP_NET_BIND_SERVICE] = "NET_BIND_SERVICE",
    [CAP_SYS_CHROOT] = "SYS_CHROOT",
};

uint64_t image_root_capabilities(void)
{
    uint64_t all = 0;
    for (unsigned number = 0; number < COUNT_OF(names); number++) {
        if (names[number])
            all |= UINT64_C(1) << number;
    }
    return all;
}

uint64_t image_root_kept_capabilities(const struct packet *start)
{
    return image_root_capabilities() & ~(uint64_t)packet_number(start, KEY_ROOT_DROPS);
}

const char *image_root_capability_name(unsigned number)
{
    return number < COUNT_OF(names) ? names[number] : NULL;
}

int image_root_keep_capabilities(uint64_t kept, struct error *err)
{
    for (unsigned long number = 0; prctl(PR_CAPBSET_READ, number) >= 0; number++) {
        if (!(kept >> number & 1) && prctl(PR_CAPBSET_DROP, number) < 0)
            return error_sys(err, errno, "drop its capabilities");
    }
    return 0;
}

int image_root_enter(int user_namespace, uint64_t kept, struct error *err)
{
    if (setns(user_namespace, CLONE_NEWUSER) < 0)
        return error_sys(err, errno, "enter its user namespace");
    return image_root_keep_capabilities(kept, err);
}

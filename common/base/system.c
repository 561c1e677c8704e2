#include "common/base/system.h"

#include <errno.h>
#include <sys/random.h>
#include <time.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/base/text.h"

enum { USUAL_UID_MIN = 1000 };

static int64_t read_ms(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (int64_t)now.tv_sec * SECOND_MS + now.tv_nsec / 1000000;
}

int64_t clock_monotonic_ms(void)
{
    return read_ms(CLOCK_MONOTONIC);
}

struct instant clock_now(void)
{
    return (struct instant){ .monotonic_ms = read_ms(CLOCK_MONOTONIC),
                             .wall_ms = read_ms(CLOCK_REALTIME) };
}

struct timeval timeval_from_ms(int64_t ms)
{
    ms = MAX(ms, 0);
    return (struct timeval){ .tv_sec = ms / SECOND_MS, .tv_usec = ms % SECOND_MS * 1000 };
}

void random_bytes(void *out, size_t length)
{
    for (size_t done = 0; done < length;) {
        ssize_t got = getrandom((char *)out + done, length - done, 0);
        if (got > 0)
            done += (size_t)got;
        else if (errno != EINTR)
            abort();
    }
}

uint64_t random_seed(void)
{
    uint64_t seed = 0;
    random_bytes(&seed, sizeof(seed));
    return seed;
}

bool uid_is_system_account(uid_t uid)
{
    static const char SETTING[] = "UID_MIN";
    unsigned long first_person = USUAL_UID_MIN;
    struct error ignored;
    AUTO_FREE char *settings = file_read_text("/etc/login.defs", &ignored);
    for (char *rest = settings; rest;) {
        const char *line = text_trim(strsep(&rest, "\n"));
        if (text_starts_with(line, SETTING))
            first_person = strtoul(line + strlen(SETTING), NULL, 0);
    }
    return uid == 0 || uid < first_person;
}

#include "agent/helpers/shim/spool_writer.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/alloc.h"

static char *segment_path(const struct spool_writer *spool, uint64_t number)
{
    return xasprintf(SPOOL_DIRECTORY "/%s/" SPOOL_SEGMENT_NAME, spool->run_id, spool->name, number);
}

int spool_writer_create(const char *run_id)
{
    AUTO_FREE char *path = xasprintf(SPOOL_DIRECTORY "/%s", run_id);
    if (mkdir(path, 0700) == 0 || errno == EEXIST)
        return 0;
    if (errno != ENOENT || (mkdir(SPOOL_DIRECTORY, 0700) < 0 && errno != EEXIST))
        return -1;
    return mkdir(path, 0700);
}

ssize_t spool_writer_write(struct spool_writer *spool, const char *data, size_t length)
{
    if (spool->segment < 0) {
        AUTO_FREE char *path = segment_path(spool, spool->written / SPOOL_SEGMENT);
        spool->segment = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    }
    if (spool->segment < 0)
        return -1;
    ssize_t put =
        write(spool->segment, data, MIN(length, SPOOL_SEGMENT - spool->written % SPOOL_SEGMENT));
    if (put <= 0)
        return put;
    spool->written += (uint64_t)put;
    if (spool->written % SPOOL_SEGMENT == 0)
        close_if_open(&spool->segment);
    return put;
}

bool spool_writer_is_ahead_by(const struct spool_writer *spool, uint64_t segments)
{
    uint64_t number = spool->written / SPOOL_SEGMENT;
    if (number < segments)
        return false;
    AUTO_FREE char *path = segment_path(spool, number - segments);
    return access(path, F_OK) == 0;
}

bool spool_writer_can_get_credit(void)
{
    AUTO_CLOSE int directory = open(SPOOL_DIRECTORY, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    struct flock lock = { .l_type = F_WRLCK };
    return fcntl(directory, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

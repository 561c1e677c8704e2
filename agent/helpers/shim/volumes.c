#include "agent/helpers/shim/volumes.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "agent/runtime/fs_user.h"
#include "agent/runtime/subordinate_ids.h"
#include "agent/runtime/volumes.h"
#include "common/base/text.h"

static bool is_empty(int fd)
{
    DIR *directory = fdopendir(dup(fd));
    const struct dirent *entry = NULL;
    if (!directory)
        return false;
    while ((entry = readdir(directory)) != NULL &&
           (text_equal(entry->d_name, ".") || text_equal(entry->d_name, "..") ||
            text_equal(entry->d_name, LOST_AND_FOUND)))
        continue;
    closedir(directory);
    return !entry;
}

/* A running container of the user's may have given a volume to one of its image's users. */
static bool is_the_user_s(uid_t owner, const char *name, const struct stat *sandbox)
{
    struct user_account user = { .name = (char *)name,
                                 .uid = sandbox->st_uid,
                                 .gid = sandbox->st_gid };
    struct id_maps ids;
    struct error has_none;
    return owner == user.uid || (owner != 0 && subordinate_ids_find(&user, &ids, &has_none) == 0 &&
                                 id_is_subordinate(&ids.users, owner));
}

/* A volume goes to the first user who may claim it. Any other user gets in only as far as that one
 * allows. */
static int claim(const struct volume_place *volume, const char *name, const char *sandbox,
                 struct error *err)
{
    AUTO_CLOSE int fd = volume_open(volume, true, err);
    struct stat user;
    struct stat status;
    if (fd < 0)
        return -1;
    if (lstat(sandbox, &user) < 0 || fstat(fd, &status) < 0)
        return error_sys(err, errno, "look at the volume for %s", volume->link);
    if (user.st_uid == 0 || is_the_user_s(status.st_uid, name, &user))
        return 0;
    bool is_unclaimed = status.st_uid == 0 && is_empty(fd);
    if (is_unclaimed && !volume->may_claim)
        return error_set(err, "the volume for %s is kept for its owner, who has not used it yet",
                         volume->link);
    if (is_unclaimed) {
        if (fchown(fd, user.st_uid, user.st_gid) < 0 || fchmod(fd, 0700) < 0)
            return error_sys(err, errno, "hand over the volume for %s", volume->link);
        return 0;
    }
    if (status.st_mode & (S_IRWXG | S_IRWXO))
        return 0;
    return error_set(err, "the volume for %s belongs to uid %u, who can let others in with chmod",
                     volume->link, status.st_uid);
}

static int make_read_only(const char *path, struct error *err)
{
    struct statvfs disk;
    if (statvfs(path, &disk) < 0 || unshare(CLONE_NEWNS) < 0 ||
        mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL) < 0 ||
        mount(path, path, NULL, MS_BIND, NULL) < 0 ||
        mount(NULL, path, NULL,
              MS_BIND | MS_REMOUNT | MS_RDONLY | (disk.f_flag & (MS_NOSUID | MS_NODEV | MS_NOEXEC)),
              NULL) < 0)
        return error_sys(err, errno, "mount %s read-only, which takes an agent run by root", path);
    return 0;
}

/* Works with the user's rights. A link that is there already is an earlier task's. */
static int link_into(const char *sandbox, const char *place, const char *target, struct error *err)
{
    AUTO_LEAVE_SANDBOX int fd = fs_user_enter_sandbox(sandbox);
    AUTO_FREE char *above = xstrdup(place);
    char present[PATH_MAX] = "";
    for (char *slash = strchr(above, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdirat(fd, above, 0755);
        *slash = '/';
    }
    if (readlinkat(fd, place, present, sizeof(present) - 1) > 0 && !text_equal(present, target))
        unlinkat(fd, place, 0);
    if (!text_equal(present, target) && symlinkat(target, fd, place) < 0)
        return error_sys(err, errno, "link the volume to %s", place);
    return 0;
}

static bool has_link_conflict(const struct volume_place *volume, const char *others,
                              const char *work_dir)
{
    AUTO_FREE char *copy = xstrdup(others);
    struct volume_place other;
    for (char *rest = copy; volume_next(&rest, work_dir, &other);) {
        if (text_equal(other.link, volume->link) &&
            !(text_equal(other.root, volume->root) && text_equal(other.beneath, volume->beneath)))
            return true;
    }
    return false;
}

int volumes_attach(const struct packet *packet, struct text_key key, const char *sandbox,
                   struct error *err)
{
    const char *work_dir = packet_text(packet, KEY_WORK_DIR);
    AUTO_FREE char *copy = xstrdup(packet_text(packet, key));
    struct volume_place volume;
    for (char *rest = copy; volume_next(&rest, work_dir, &volume);) {
        AUTO_FREE char *path = xasprintf("%s%s", volume.root, volume.beneath);
        if (has_link_conflict(&volume, rest, work_dir))
            return error_set(err, "two volumes have the container_path %s", volume.link);
        if (claim(&volume, packet_text(packet, KEY_USER), sandbox, err) < 0 ||
            (volume.is_read_only && !packet_text_or_null(packet, KEY_IMAGE) &&
             make_read_only(path, err) < 0) ||
            link_into(sandbox, volume.link, path, err) < 0)
            return -1;
    }
    return 0;
}

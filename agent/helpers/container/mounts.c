#include "agent/helpers/container/mounts.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/mount.h>
#include <sched.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "agent/helpers/container/loans.h"
#include "agent/helpers/container/user_namespace.h"
#include "agent/runtime/descriptor.h"
#include "agent/runtime/fs_user.h"
#include "common/base/file.h"
#include "common/base/text.h"
#include "common/model/container_info.h"

enum { MAX_DANGLING_LINKS = 4 };

struct mount {
    const char *at;
    int tree; /* a copy of the source's mounts, attached nowhere yet */
    size_t depth;
    size_t order;
};

struct mounting {
    struct container_context *context;
    int sandbox;
    struct mount *mounts;
    size_t count;
    uint64_t own_mount_ids[2]; /* the mounts at / and /dev, in which root may make a place */
};

/* Follows no link such as /proc/self/fd/N, which here would be root's. */
static int open_path(int directory, const char *path)
{
    return descriptor_open(directory, path, O_PATH, RESOLVE_NO_MAGICLINKS);
}

static uint64_t mount_id(int directory, const char *path)
{
    struct statx status;
    return statx(directory, path, AT_EMPTY_PATH, STATX_MNT_ID, &status) == 0 ? status.stx_mnt_id
                                                                             : 0;
}

static bool is_container_s_own(const struct mounting *mounting, int directory)
{
    uint64_t id = mount_id(directory, "");
    return id && (id == mounting->own_mount_ids[0] || id == mounting->own_mount_ids[1]);
}

/* A container's root may pass through a directory of any of the image's users. */
static int open_part(const struct mounting *mounting, int parent, const char *name)
{
    int fd = open_path(parent, name);
    if (fd >= 0 || errno != EACCES || mounting->context->identity == AS_USER ||
        !is_container_s_own(mounting, parent))
        return fd;
    context_act_as_root();
    fd = descriptor_open(parent, name, O_PATH, RESOLVE_NO_SYMLINKS);
    int problem = errno == ELOOP ? EACCES : errno;
    context_act_as_user(mounting->context);
    errno = problem;
    return fd;
}

static int make_part(const struct mounting *mounting, int parent, const char *name, bool as_file)
{
    const struct container_context *context = mounting->context;
    bool is_own = is_container_s_own(mounting, parent);
    if (is_own)
        context_act_as_root();
    int result = as_file ? mknodat(parent, name, S_IFREG | 0644, 0) : mkdirat(parent, name, 0755);
    if (result == 0 && is_own && context->identity == AS_NAMESPACE_ROOT)
        result = fchownat(parent, name, context->user.uid, context->user.gid, AT_SYMLINK_NOFOLLOW);
    int problem = errno;
    context_act_as_user(context);
    errno = problem;
    return result;
}

static int open_or_make(const struct mounting *mounting, int from, const char *path, bool as_file,
                        int links_left);

/* Many images have a link, such as /etc/localtime, to something that they lack. */
static int open_or_make_part(const struct mounting *mounting, int parent, const char *name,
                             bool as_file, int links_left)
{
    char target[PATH_MAX] = "";
    int fd = open_part(mounting, parent, name);
    if (fd >= 0 || errno != ENOENT)
        return fd;
    if (links_left && readlinkat(parent, name, target, sizeof(target) - 1) > 0)
        return open_or_make(mounting, parent, target, as_file, links_left - 1);
    return make_part(mounting, parent, name, as_file) == 0 || errno == EEXIST
               ? open_part(mounting, parent, name)
               : -1;
}

/* Works like mkdir -p, with the user's rights. Returns -1 with errno set. */
static int open_or_make(const struct mounting *mounting, int from, const char *path, bool as_file,
                        int links_left)
{
    AUTO_FREE char *parts = xstrdup(path);
    int fd = open_path(from, *path == '/' ? "/" : ".");
    for (char *rest = parts + strspn(parts, "/"); fd >= 0 && rest && *rest;) {
        int parent = fd;
        const char *name = strsep(&rest, "/");
        rest = rest ? rest + strspn(rest, "/") : NULL;
        fd = open_or_make_part(mounting, parent, name, as_file && !text_is_set(rest), links_left);
        int problem = errno;
        close(parent);
        errno = problem;
    }
    return fd;
}

/* ---- On the host */

static int set_attributes(int fd, const char *path, unsigned flags, struct mount_attr attributes)
{
    return (int)syscall(SYS_mount_setattr, fd, path, flags, &attributes, sizeof(attributes));
}

/* The copy is a slave mount, so that what is mounted on it does not appear on the host. */
static int add_copy(struct mounting *mounting, int source, const char *at, bool is_read_only,
                    struct error *err)
{
    struct mount mount = { .at = at, .order = mounting->count };
    mount.tree = (int)syscall(SYS_open_tree, source, "",
                              OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_RECURSIVE | AT_EMPTY_PATH);
    if (mount.tree < 0 ||
        set_attributes(mount.tree, "", AT_RECURSIVE | AT_EMPTY_PATH,
                       (struct mount_attr){ .attr_set = is_read_only ? MOUNT_ATTR_RDONLY : 0,
                                            .propagation = MS_SLAVE }) < 0)
        return error_sys(err, errno, "prepare the mount at %s, which takes Linux 5.12", at);
    for (const char *c = at; *c; c++) {
        if (c[0] == '/' && c[1] && c[1] != '/')
            mount.depth++;
    }
    ARENA_APPEND(&mounting->context->arena, mounting->mounts, mounting->count, mount);
    return 0;
}

static const char *make_named_volume(struct container_context *context, const char *name,
                                     struct error *err)
{
    const char *all = arena_printf(&context->arena, "%s/" NAMED_VOLUMES_DIRECTORY,
                                   packet_text(&context->start, KEY_WORK_DIR));
    const char *own = arena_printf(&context->arena, "%s/%u", all, context->user.uid);
    const char *path = arena_printf(&context->arena, "%s/%s", own, name);
    /* The master has checked this too, but root is about to give the directory away. */
    if (!*name || *name == '.' || strchr(name, '/')) {
        error_set(err, "'%s' is not a volume's name", name);
        return NULL;
    }
    if (make_directories(all, 0711, err) < 0 || make_directories(own, 0711, err) < 0 ||
        make_directories(path, 0700, err) < 0)
        return NULL;
    /* A running container may have given it to one of the image's users. */
    struct stat status;
    if (lstat(path, &status) == 0 &&
        (status.st_uid != 0 || lchown(path, context->user.uid, context->user.gid) == 0))
        return path;
    error_sys(err, errno, "give the volume %s to '%s'", name, context->user.name);
    return NULL;
}

static int add_volume(struct mounting *mounting, const char *from, const char *at, const char *how,
                      struct error *err)
{
    struct container_context *context = mounting->context;
    const char *path = strstr(how, MOUNT_NAMED) ? make_named_volume(context, from, err) : from;
    if (!path)
        return -1;
    context_act_as_user(context);
    AUTO_CLOSE int source = open_path(mounting->sandbox, path);
    if (source < 0 && errno == ENOENT && strstr(how, MOUNT_CREATE))
        source = open_or_make(mounting, mounting->sandbox, path, false, 0);
    int problem = errno;
    context_act_as_root();
    bool is_read_only = strstr(how, MOUNT_READ_ONLY) != NULL;
    /* A read-only volume may be a large data set, and needs no visit unless an image's user has
     * owned it. */
    if (source >= 0 && context->identity == AS_NAMESPACE_ROOT &&
        (!is_read_only || loans_was_lent(source)) && loans_begin(context, source, false, err) < 0)
        return -1;
    if (source >= 0)
        return add_copy(mounting, source, at, is_read_only, err);
    error_sys(err, problem, "open the volume %s as '%s'", from, context->user.name);
    return problem == ENOSPC || problem == EIO ? -1 : report_task_fault(err);
}

/* A container's root may leave files of other owners there, which the agent must still serve and
 * remove. */
static int add_sandbox(struct mounting *mounting, int sandbox, const char *at, struct error *err)
{
    const struct container_context *context = mounting->context;
    struct sandbox_owners owners = { .user = context->user.uid, .count = UINT32_MAX };
    if (context->identity == AS_NAMESPACE_ROOT) {
        owners.first = context->ids.users.first;
        owners.count = context->ids.users.count;
        if (loans_begin(context, sandbox, true, err) < 0)
            return -1;
    }
    if (context->identity != AS_USER && fs_user_record_owners(sandbox, &owners) < 0 &&
        errno != ENOTSUP)
        return error_sys(err, errno, "note who may own files in its sandbox");
    return add_copy(mounting, sandbox, at, false, err);
}

static int add_all(struct mounting *mounting, struct error *err)
{
    const struct packet *start = &mounting->context->start;
    const char *group = packet_text_or_null(start, KEY_GROUP_SANDBOX);
    AUTO_CLOSE int shared = group ? open_path(AT_FDCWD, group) : -1;
    if (group && shared < 0)
        return error_sys(err, errno, "open %s", group);
    if (add_sandbox(mounting, mounting->sandbox, CONTAINER_SANDBOX, err) < 0 ||
        (group && add_sandbox(mounting, shared, group, err) < 0))
        return -1;
    for (const char *from = packet_first(start, KEY_MOUNT); from;
         from = packet_next(start, KEY_MOUNT, from)) {
        if (add_volume(mounting, from, packet_next(start, KEY_MOUNT_AT, from),
                       packet_next(start, KEY_MOUNT_HOW, from), err) < 0)
            return -1;
    }
    return 0;
}

/* ---- In the container */

static int outermost_first(const void *a, const void *b)
{
    const struct mount *x = a;
    const struct mount *y = b;
    if (x->depth != y->depth)
        return x->depth < y->depth ? -1 : 1;
    if (x->order != y->order)
        return x->order < y->order ? -1 : 1;
    return 0;
}

static int place(const struct mounting *mounting, const struct mount *mount, struct error *err)
{
    struct stat source = { 0 };
    struct stat target = { 0 };
    fstat(mount->tree, &source);
    context_act_as_user(mounting->context);
    AUTO_CLOSE int point =
        open_or_make(mounting, AT_FDCWD, mount->at, !S_ISDIR(source.st_mode), MAX_DANGLING_LINKS);
    int problem = errno;
    context_act_as_root();
    if (point < 0 || fstat(point, &target) < 0)
        error_sys(err, problem, "make the mount point %s as '%s'", mount->at,
                  mounting->context->user.name);
    else if (S_ISDIR(source.st_mode) != S_ISDIR(target.st_mode))
        error_set(err, "mount at %s: only one of it and its volume is a directory", mount->at);
    else if (syscall(SYS_move_mount, mount->tree, "", point, "",
                     MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH) < 0)
        error_sys(err, errno, "mount at %s", mount->at);
    else
        return 0;
    return report_task_fault(err);
}

struct destination {
    int init;
    const char *working_directory;
};

static int attach(struct container_context *context, void *argument, struct error *err)
{
    const struct destination *destination = argument;
    const char *sandbox =
        arena_printf(&context->arena, "%s/%s", SANDBOXES_DIRECTORY, context->start.run_id);
    struct mounting mounting = { .context = context, .sandbox = open_path(AT_FDCWD, sandbox) };
    if (mounting.sandbox < 0)
        return error_sys(err, errno, "open %s", sandbox);
    if (add_all(&mounting, err) < 0)
        return -1;
    /* An image may hold a device's node, such as the disk's, with any owner and mode. */
    struct mount_attr harmless = { .attr_set = MOUNT_ATTR_NODEV | MOUNT_ATTR_NOSUID };
    if (setns(destination->init, CLONE_NEWNS) < 0 ||
        (!packet_flag(&context->start, KEY_PRIVILEGED) &&
         set_attributes(AT_FDCWD, "/", 0, harmless) < 0))
        return error_sys(err, errno, "enter the container's mounts");
    if (context->identity == AS_NAMESPACE_ROOT && user_namespace_adapt_image(context, err) < 0)
        return -1;
    mounting.own_mount_ids[0] = mount_id(AT_FDCWD, "/");
    mounting.own_mount_ids[1] = mount_id(AT_FDCWD, "/dev");
    if (mounting.count)
        qsort(mounting.mounts, mounting.count, sizeof(struct mount), outermost_first);
    for (size_t i = 0; i < mounting.count; i++) {
        if (place(&mounting, &mounting.mounts[i], err) < 0)
            return -1;
    }
    /* A volume may now hide the working directory that podman made. If making it again fails,
     * mezzo-init will say so. */
    context_act_as_user(context);
    open_or_make(&mounting, AT_FDCWD, destination->working_directory, false, MAX_DANGLING_LINKS);
    return 0;
}

int mounts_attach(struct container_context *context, int init, const char *working_directory,
                  struct error *err)
{
    return context_run_in_child(
        context, attach,
        &(struct destination){ .init = init, .working_directory = working_directory }, err);
}

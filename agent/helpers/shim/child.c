#include "agent/helpers/shim/child.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <inttypes.h>
#include <linux/capability.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agent/helpers/shim/fetcher.h"
#include "agent/helpers/shim/host_volumes.h"
#include "agent/helpers/shim/volumes.h"
#include "agent/runtime/account.h"
#include "agent/runtime/executable.h"
#include "agent/runtime/kernel_file.h"
#include "agent/runtime/program.h"
#include "agent/runtime/report.h"
#include "agent/runtime/run_file.h"
#include "common/base/file.h"
#include "common/base/system.h"
#include "common/base/text.h"

/* The launcher has given each signal its default action already. */
static void reset_signals(void)
{
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    umask(022);
}

static const struct user_account *find_user(const struct packet *start, struct error *err)
{
    static struct user_account account;
    const struct user_account *user = &account;
    const char *name = packet_text(start, KEY_USER);
    const char *root = packet_text(start, KEY_ROOT);
    if (account_find(start, &account, err) < 0)
        return NULL;
    if (user->uid == 0 && !text_equal(root, ROOT_ALLOWED))
        error_set(err,
                  "the user '%s' has uid 0, and the %s was not started with --root_submissions",
                  name, root);
    else if (packet_flag(start, KEY_NO_SYSTEM_ACCOUNT) && uid_is_system_account(user->uid))
        error_set(err,
                  "the user '%s' is a system account there, which an anonymous framework, or a "
                  "principal without a `user` in --credentials, may not run as",
                  name);
    else if (geteuid() != 0 && user->uid != geteuid())
        error_set(err, "the agent runs as uid %u, not as root, so it cannot run tasks as '%s'",
                  geteuid(), name);
    else
        return user;
    return NULL;
}

static int give_to(int fd, const struct user_account *user)
{
    return geteuid() == 0 ? fchown(fd, user->uid, user->gid) : 0;
}

/* The shim writes to this file later. It is made now for readers who wait for output. */
static int create_output(const char *name, const struct user_account *user, struct error *err)
{
    AUTO_CLOSE int fd = open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0 || give_to(fd, user) < 0)
        return error_sys(err, errno, "create the sandbox's %s", name);
    return 0;
}

/* The pipes become the user's, or opening /dev/stdout would be refused. */
static int redirect(const struct packet *start, const struct child_setup *setup,
                    const struct user_account *user, struct error *err)
{
    if (packet_flag(start, KEY_HAS_INPUT) &&
        (give_to(setup->input, user) < 0 || dup2(setup->input, STDIN_FILENO) < 0))
        return error_sys(err, errno, "redirect its input");
    for (int i = 0; i < 2; i++) {
        if (give_to(setup->outputs[i], user) < 0 || dup2(setup->outputs[i], STDOUT_FILENO + i) < 0)
            return error_sys(err, errno, "redirect its output");
    }
    return 0;
}

/* The credential is kept outside the sandbox, so that it is in no copy of that. */
static int create_credential(const struct packet *start, const struct user_account *user,
                             struct error *err)
{
    const char *credential = packet_text_or_null(start, KEY_CREDENTIAL);
    if (!credential)
        return 0;
    AUTO_FREE char *path = xasprintf("%s/%s", CREDENTIALS_DIRECTORY, start->run_id);
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0400);
    if (fd < 0 || write_all(fd, credential, strlen(credential)) < 0 || give_to(fd, user) < 0)
        return error_sys(err, errno, "create its credential %s", path);
    return 0;
}

/* Whichever task of the group comes first makes the group's sandbox. The others must not take it
 * over. */
static int create_group_sandbox(const struct packet *start, const struct user_account *user,
                                struct error *err)
{
    const char *path = packet_text_or_null(start, KEY_GROUP_SANDBOX);
    if (!path)
        return 0;
    AUTO_CLOSE int fd = -1;
    if (mkdir(path, SANDBOX_MODE) == 0 || errno == EEXIST)
        fd = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0 || (status.st_uid == 0 && give_to(fd, user) < 0))
        return error_sys(err, errno, "create the group's sandbox %s", path);
    return 0;
}

/* Runs as the user. With no mount namespace, a volume that the group shares is a link. */
static int link_to_group(const struct packet *start, struct error *err)
{
    const char *group = packet_text_or_null(start, KEY_GROUP_SANDBOX);
    if (!group)
        return 0;
    AUTO_FREE char *tasks = xasprintf("%s/tasks", group);
    AUTO_FREE char *entry = xasprintf("%s/%s", tasks, packet_text(start, KEY_TASK_ID));
    AUTO_FREE char *target = xasprintf("../../%s", start->run_id);
    mkdir(tasks, 0755);
    unlink(entry);
    if (symlink(target, entry) < 0 && errno != EACCES && errno != ENOENT)
        return error_sys(err, errno, "create the link %s", entry);
    for (const char *path = packet_first(start, KEY_VOLUME); path;
         path = packet_next(start, KEY_VOLUME, path)) {
        AUTO_FREE char *source = xasprintf("%s/%s", group, packet_next(start, KEY_SOURCE, path));
        AUTO_FREE char *place = xasprintf("./%s", path);
        AUTO_FREE char *above = xstrndup(place, (size_t)(strrchr(place, '/') - place));
        if (make_directories(source, 0755, err) < 0 || make_directories(above, 0755, err) < 0)
            return -1;
        if (symlink(source, place) < 0)
            return error_sys(err, errno, "link the volume %s", path);
    }
    return 0;
}

/* The directory must be new, which is a second guard against running a task twice. It becomes the
 * user's only when we are done in it. */
static int enter_sandbox(const char *run_id, const struct user_account *user, struct error *err)
{
    AUTO_FREE char *path = xasprintf("%s/%s", SANDBOXES_DIRECTORY, run_id);
    AUTO_CLOSE int fd =
        mkdir(path, SANDBOX_MODE) == 0 ? open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    if (fd < 0 || fchdir(fd) < 0)
        return error_sys(err, errno, "create the sandbox %s", path);
    if (create_output("stdout", user, err) < 0 || create_output("stderr", user, err) < 0)
        return -1;
    return give_to(fd, user) < 0 ? error_sys(err, errno, "give the sandbox to '%s'", user->name)
                                 : 0;
}

static int attach_volumes(const struct packet *start, struct error *err)
{
    if (volumes_attach(start, KEY_VOLUMES, ".", err) < 0)
        return -1;
    return volumes_attach(start, KEY_GROUP_VOLUMES, packet_text(start, KEY_GROUP_SANDBOX), err);
}

static int become_user(const struct user_account *user, struct error *err)
{
    if (geteuid() != 0)
        return 0;
    if (setgroups(user->group_count, user->groups) < 0)
        return error_sys(err, errno, "set the groups of '%s'", user->name);
    if (setresgid(user->gid, user->gid, user->gid) < 0 ||
        setresuid(user->uid, user->uid, user->uid) < 0)
        return error_sys(err, errno, "become the user '%s'", user->name);
    return 0;
}

/* Call this only after any change of the uid, which clears the setting. In a container, the parent
 * has no pid. */
static int die_with(pid_t parent, struct error *err)
{
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || (getppid() != parent && getppid() != 0))
        return error_set(err, "its shim is gone");
    return 0;
}

/* An exec grants only what is in the bounding set or the inheritable one, even to root. An agent
 * that is not root cannot change the first, so it forbids any gain. */
static int drop_capabilities(const struct packet *start, const struct user_account *user,
                             struct error *err)
{
    if (packet_flag(start, KEY_NEEDS_CAPABILITIES) && user->uid != 0) {
        error_set(err,
                  "it asks for effective capabilities, which '%s' does not have; a task can only "
                  "drop them, with an empty list or with bounding_capabilities",
                  user->name);
        return report_task_fault(err);
    }
    if (!packet_has_number(start, KEY_BOUNDING_SET))
        return 0;
    uint64_t kept = (uint64_t)packet_number(start, KEY_BOUNDING_SET);
    struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = { 0 };
    bool failed = syscall(SYS_capget, &header, sets) < 0;
    for (size_t i = 0; i < COUNT_OF(sets); i++)
        sets[i].inheritable = 0;
    failed = failed || syscall(SYS_capset, &header, sets) < 0;
    if (geteuid() != 0)
        failed = failed || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0;
    for (unsigned long bit = 0; geteuid() == 0 && prctl(PR_CAPBSET_READ, bit) >= 0; bit++)
        failed = failed || (!(kept >> bit & 1) && prctl(PR_CAPBSET_DROP, bit) < 0);
    return failed ? error_sys(err, errno, "drop its capabilities") : 0;
}

static int assume_user(const struct packet *start, const struct child_setup *setup,
                       const struct user_account *user, struct error *err)
{
    /* The daemons may be shielded from the OOM killer, and a task must not be. */
    kernel_file_write("/proc/self", "oom_score_adj", "%" PRId64,
                      packet_number(start, KEY_OOM_SCORE));
    clearenv();
    if (redirect(start, setup, user, err) < 0 ||
        (setup->container && container_enter_namespaces(setup->container, err) < 0) ||
        program_set_environment(start, user->name, user->home, err) < 0 ||
        (!setup->only_fills_sandbox && host_volumes_mount(start, user, err) < 0) ||
        drop_capabilities(start, user, err) < 0 || become_user(user, err) < 0)
        return -1;

    /* The agent raised its own limit of open files, and some programs cannot bear a high one. */
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        files.rlim_cur = (rlim_t)packet_number(start, KEY_OPEN_FILES);
        setrlimit(RLIMIT_NOFILE, &files);
    }
    return die_with(setup->parent, err);
}

static int fill_sandbox(const struct packet *start, const struct child_setup *setup,
                        const struct user_account *user, const struct fetcher *fetcher,
                        struct error *err)
{
    if (assume_user(start, setup, user, err) < 0 || link_to_group(start, err) < 0)
        return -1;
    return fetcher_run(fetcher, start, setup->report_fd, err);
}

static _Noreturn void fail(const struct child_setup *setup, const struct report *failure)
{
    write_all(setup->report_fd, failure, sizeof(*failure));
    _exit(EXIT_FAILURE);
}

/* This process stays root, for podman or to mount volumes, so another does the user's part. */
static int fill_sandbox_apart(const struct packet *start, const struct child_setup *setup,
                              const struct user_account *user, const struct fetcher *fetcher,
                              struct error *err)
{
    struct child_setup own = *setup;
    own.parent = getpid();
    own.only_fills_sandbox = true;
    if (die_with(setup->parent, err) < 0)
        return -1;
    int status = 0;
    pid_t pid = fork();
    if (pid == 0) {
        struct report failure = { .kind = REPORT_FAILED };
        if (fill_sandbox(start, &own, user, fetcher, &failure.message) < 0)
            fail(setup, &failure);
        _exit(EXIT_SUCCESS);
    }
    if (pid < 0 || waitpid(pid, &status, 0) < 0)
        return error_sys(err, errno, "create a process");
    return status != 0 ? error_set(err, "it was killed while its sandbox was being filled") : 0;
}

/* Returns only on failure. */
static int hand_to_container(const struct packet *start, const struct child_setup *setup,
                             const struct user_account *user, const struct fetcher *fetcher,
                             struct error *err)
{
    if (fill_sandbox_apart(start, setup, user, fetcher, err) < 0 ||
        redirect(start, setup, user, err) < 0)
        return -1;
    return container_exec_helper(start, setup->report_fd, err);
}

/* Host volumes are mounted after the fetch, as in Mesos, so that no archive is unpacked into one.
 */
static int settle_on_host(const struct packet *start, const struct child_setup *setup,
                          const struct user_account *user, const struct fetcher *fetcher,
                          struct error *err)
{
    if (!packet_first(start, KEY_MOUNT))
        return fill_sandbox(start, setup, user, fetcher, err);
    if (fill_sandbox_apart(start, setup, user, fetcher, err) < 0)
        return -1;
    return assume_user(start, setup, user, err);
}

/* The fetcher has a cgroup of its own, since a hadoop client would not fit into a small task's.
 * Podman stays outside both. */
static int prepare(const struct packet *start, const struct child_setup *setup, struct error *err)
{
    struct fetcher fetcher;
    struct cgroup_procs procs;
    bool has_image = packet_text_or_null(start, KEY_IMAGE) != NULL;
    if (setsid() < 0 || run_file_record_spawned(setup->run_fd, getpid()) < 0)
        return error_sys(err, errno, "record the start");
    close(setup->run_fd);
    if (packet_text_or_null(start, KEY_REFUSAL)) {
        error_set(err, "%s", packet_text(start, KEY_REFUSAL));
        return report_task_fault(err);
    }
    const struct user_account *user = find_user(start, err);
    if (!user || fetcher_prepare(&fetcher, start, user, err) < 0 ||
        cgroup_open_procs(setup->fetcher_cgroup, &fetcher.procs, err) < 0 ||
        cgroup_open_procs(setup->cgroup, &procs, err) < 0 ||
        (fetcher.program < 0 && !has_image && cgroup_enter(&procs, err) < 0) ||
        create_credential(start, user, err) < 0 || create_group_sandbox(start, user, err) < 0 ||
        enter_sandbox(start->run_id, user, err) < 0 || attach_volumes(start, err) < 0)
        return -1;
    if (has_image)
        return hand_to_container(start, setup, user, &fetcher, err);
    return settle_on_host(start, setup, user, &fetcher, err) < 0 ? -1 : cgroup_enter(&procs, err);
}

void child_become_task(const struct packet *start, const struct child_setup *setup)
{
    struct report failure = { .kind = REPORT_FAILED };
    reset_signals();
    if (prepare(start, setup, &failure.message) == 0)
        failure.exit_code = program_execute(start, -1, &failure.message);
    fail(setup, &failure);
}

static int prepare_probe(const struct packet *probe, const struct child_setup *setup,
                         struct error *err)
{
    AUTO_FREE char *sandbox = xasprintf("%s/%s", SANDBOXES_DIRECTORY, probe->run_id);
    struct cgroup_procs procs;
    const struct user_account *user = find_user(probe, err);
    if (!user || cgroup_open_procs(setup->cgroup, &procs, err) < 0 || cgroup_enter(&procs, err) < 0)
        return -1;
    if (setsid() < 0 || chdir(sandbox) < 0)
        return error_sys(err, errno, "enter the sandbox");
    if (assume_user(probe, setup, container_probe_account(setup->container, user), err) < 0)
        return -1;
    return setup->container ? container_enter_directory(setup->container, err) : 0;
}

void child_become_probe(const struct packet *probe, const struct child_setup *setup)
{
    struct error err;
    reset_signals();
    int helper = packet_flag(probe, KEY_IS_HELPER)
                     ? open(packet_text(probe, KEY_PROGRAM), O_PATH | O_CLOEXEC)
                     : -1;
    int code = prepare_probe(probe, setup, &err) == 0 ? program_execute(probe, helper, &err) : 0;
    write_all(setup->outputs[1], err.text, strlen(err.text));
    _exit(code ? code : CANNOT_EXECUTE);
}

void child_explain_failure(const struct packet *start, const struct child_setup *setup,
                           bool exec_has_failed)
{
    AUTO_FREE char *inside =
        xasprintf("%s/%s/.", packet_text(start, KEY_WORK_DIR), SANDBOXES_DIRECTORY);
    AUTO_BUF struct buf closed = { 0 };
    AUTO_BUF struct buf remark = { 0 };
    struct error err;
    if (prepare_probe(start, setup, &err) < 0)
        _exit(EXIT_FAILURE);
    if (exec_has_failed)
        program_explain_exit(start, &remark);
    if (executable_explain_closed_directory(inside, &closed)) {
        buf_separate(&remark, "; ");
        buf_printf(&remark, "it cannot use the path of its sandbox, because %s; tell the operator",
                   closed.data);
    }
    write_all(setup->outputs[0], remark.data, remark.length);
    _exit(EXIT_SUCCESS);
}

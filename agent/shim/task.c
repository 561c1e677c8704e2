#include "agent/shim/task.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/shim/account.h"
#include "agent/shim/fetching.h"
#include "agent/shim/report.h"
#include "agent/shim/run_file.h"
#include "agent/shim/volumes.h"
#include "common/base/arena.h"
#include "common/base/file.h"
#include "common/base/system.h"
#include "common/base/text.h"

enum { CANNOT_EXECUTE = 126, NOT_FOUND = 127 };

/* The launcher has given each its default action already. */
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
    const char *name = packet_text(start, "user");
    const char *root = packet_text(start, "root");
    if (account_find(start, &account, err) < 0)
        return NULL;
    if (user->uid == 0 && !text_equal(root, "allowed"))
        error_set(err,
                  "the user '%s' has uid 0, and the %s was not started with --root_submissions",
                  name, root);
    else if (packet_number(start, "no_system_account") && uid_is_system_account(user->uid))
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

/* The shim writes to it. It is made now for those who wait for output. */
static int create_output(const char *name, const struct user_account *user, struct error *err)
{
    AUTO_CLOSE int fd = open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0640);
    return fd < 0 || give_to(fd, user) < 0 ? error_sys(err, errno, "create the sandbox's %s", name)
                                           : 0;
}

/* The pipes become the user's, or opening /dev/stdout would be refused. */
static int redirect(const struct task_links *links, const struct user_account *user,
                    struct error *err)
{
    for (int i = 0; i < 2; i++) {
        if (give_to(links->outputs[i], user) < 0 || dup2(links->outputs[i], STDOUT_FILENO + i) < 0)
            return error_sys(err, errno, "redirect its output");
    }
    return 0;
}

/* Whichever task of the group comes first makes it. The others must not take it over. */
static int create_group_sandbox(const struct packet *start, const struct user_account *user,
                                struct error *err)
{
    const char *path = packet_next(start, "group_sandbox", NULL);
    AUTO_CLOSE int fd = path && (mkdir(path, 0750) == 0 || errno == EEXIST)
                            ? open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)
                            : -1;
    struct stat status;
    if (path && (fd < 0 || fstat(fd, &status) < 0 || (status.st_uid == 0 && give_to(fd, user) < 0)))
        return error_sys(err, errno, "create the group's sandbox %s", path);
    return 0;
}

/* As the user. With no mount namespace, a volume that the group shares is a link. */
static int link_to_group(const struct packet *start, struct error *err)
{
    const char *group = packet_next(start, "group_sandbox", NULL);
    if (!group)
        return 0;
    AUTO_FREE char *tasks = xasprintf("%s/tasks", group);
    AUTO_FREE char *entry = xasprintf("%s/%s", tasks, packet_text(start, "task_id"));
    AUTO_FREE char *target = xasprintf("../../%s", start->run_id);
    mkdir(tasks, 0755);
    unlink(entry);
    if (symlink(target, entry) < 0 && errno != EACCES && errno != ENOENT)
        return error_sys(err, errno, "create the link %s", entry);
    for (const char *path = NULL; (path = packet_next(start, "volume", path)) != NULL;) {
        AUTO_FREE char *source = xasprintf("%s/%s", group, packet_next(start, "source", path));
        AUTO_FREE char *place = xasprintf("./%s", path);
        AUTO_FREE char *above = parent_of(place);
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
        mkdir(path, 0750) == 0 ? open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    if (fd < 0 || fchdir(fd) < 0)
        return error_sys(err, errno, "create the sandbox %s", path);
    if (create_output("stdout", user, err) < 0 || create_output("stderr", user, err) < 0)
        return -1;
    return give_to(fd, user) < 0 ? error_sys(err, errno, "give the sandbox to '%s'", user->name)
                                 : 0;
}

static int attach_volumes(const struct packet *start, struct error *err)
{
    const char *work_dir = packet_text(start, "work_dir");
    return volumes_attach(packet_text(start, "volumes"), work_dir, ".", err) < 0
               ? -1
               : volumes_attach(packet_text(start, "group_volumes"), work_dir,
                                packet_text(start, "group_sandbox"), err);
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

static int set_environment(const struct packet *start, const struct user_account *user,
                           struct error *err)
{
    clearenv();
    bool failed = setenv("HOME", user->home, 1) < 0 || setenv("USER", user->name, 1) < 0 ||
                  setenv("LOGNAME", user->name, 1) < 0;
    /* In order, so that a later one replaces an earlier. */
    for (const char *variable = NULL;
         !failed && (variable = packet_next(start, "env", variable)) != NULL;)
        failed = putenv((char *)variable) != 0;
    return failed ? error_sys(err, errno, "set the environment") : 0;
}

static int assume_user(const struct packet *start, const struct task_links *links,
                       const struct user_account *user, struct error *err)
{
    /* The daemons may be shielded from the kernel's killer, and a task must not be. */
    knob_write("/proc/self", "oom_score_adj", "%s", packet_text(start, "oom_score"));
    if (redirect(links, user, err) < 0 || set_environment(start, user, err) < 0 ||
        become_user(user, err) < 0)
        return -1;

    /* The agent raised this for itself, and some programs cannot bear it. */
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE,
                  &(struct rlimit){ (rlim_t)packet_number(start, "open_files"), files.rlim_max });
    /* Only now, because changing the uid clears it. */
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != links->parent)
        return error_set(err, "its shim is gone");
    return 0;
}

/* The fetcher stays outside the cgroup: a hadoop client would not fit into a small task. */
static int prepare(const struct packet *start, const struct task_links *links, struct error *err)
{
    struct fetching fetching;
    struct cgroup_door door;
    if (setsid() < 0 || run_file_note_spawned(links->run_fd, getpid()) < 0)
        return error_sys(err, errno, "record the start");
    close(links->run_fd);
    const struct user_account *user = find_user(start, err);
    if (!user || fetching_prepare(&fetching, start, user, err) < 0 ||
        cgroup_open_door(links->cgroup, &door, err) < 0 ||
        (fetching.program < 0 && cgroup_enter(&door, err) < 0) ||
        create_group_sandbox(start, user, err) < 0 || enter_sandbox(start->run_id, user, err) < 0 ||
        attach_volumes(start, err) < 0)
        return -1;
    if (assume_user(start, links, user, err) < 0 || link_to_group(start, err) < 0 ||
        fetching_run(&fetching, start, links->report_fd, err) < 0)
        return -1;
    return cgroup_enter(&door, err);
}

/* `helper` is the program, opened while that was allowed; or -1. */
static int execute(const struct packet *start, int helper, struct error *err)
{
    struct arena arena = { 0 };
    const char *program = packet_text(start, "program");
    const char **arguments = NULL;
    size_t count = 0;
    for (const char *word = NULL; (word = packet_next(start, "arg", word)) != NULL;)
        ARENA_APPEND(&arena, arguments, count, word);
    ARENA_APPEND(&arena, arguments, count, NULL);
    if (!*program) {
        error_set(err, "its command has no `value`");
        return 0;
    }
    struct stat status;
    if (packet_number(start, "sandbox_first") && !strchr(program, '/') &&
        stat(program, &status) == 0 && S_ISREG(status.st_mode))
        program = arena_printf(&arena, "./%s", program);
    if (helper >= 0)
        fexecve(helper, (char *const *)arguments, (char *const[]){ NULL });
    else
        execvp(program, (char *const *)arguments);
    int problem = errno;
    bool relative = *program != '/' && strchr(program, '/');
    error_sys(err, problem, "execute '%s'%s", program,
              !relative                         ? ""
              : packet_next(start, "uri", NULL) ? ", relative to the task's sandbox"
                                                : ", relative to the task's empty sandbox");
    return problem == ENOENT ? NOT_FOUND : CANNOT_EXECUTE;
}

void task_become(const struct packet *start, const struct task_links *links)
{
    struct report failure = { REPORT_FAILED };
    reset_signals();
    if (prepare(start, links, &failure.message) == 0)
        failure.exit_code = execute(start, -1, &failure.message);
    write_all(links->report_fd, &failure, sizeof(failure));
    _exit(EXIT_FAILURE);
}

static int prepare_probe(const struct packet *probe, const struct task_links *links,
                         struct error *err)
{
    AUTO_FREE char *sandbox = xasprintf("%s/%s", SANDBOXES_DIRECTORY, probe->run_id);
    struct cgroup_door door;
    const struct user_account *user = find_user(probe, err);
    if (!user || cgroup_open_door(links->cgroup, &door, err) < 0 || cgroup_enter(&door, err) < 0)
        return -1;
    if (setsid() < 0 || chdir(sandbox) < 0)
        return error_sys(err, errno, "enter the sandbox");
    return assume_user(probe, links, user, err);
}

void task_become_probe(const struct packet *probe, const struct task_links *links)
{
    struct error err;
    reset_signals();
    int helper = packet_number(probe, "is_helper")
                     ? open(packet_text(probe, "program"), O_PATH | O_CLOEXEC)
                     : -1;
    int code = prepare_probe(probe, links, &err) == 0 ? execute(probe, helper, &err) : 0;
    write_all(links->outputs[1], err.text, strlen(err.text));
    _exit(code ? code : CANNOT_EXECUTE);
}

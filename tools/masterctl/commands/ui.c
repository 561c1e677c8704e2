/* masterctl ui: the proxy, with the user's browser pointed at it. */
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/loop/loop.h"
#include "tools/masterctl/commands/commands.h"
#include "tools/masterctl/commands/proxy.h"

#define REMEDY "open the address yourself, or set BROWSER"

struct ui {
    int64_t port;
    bool open;
    const char *browser;
    pid_t browser_pid;
    struct signal_handlers signals;
};

static void on_child(CALLBACK_OF(argument))
{
    const struct ui *ui = argument;
    int status = 0;
    if (waitpid(ui->browser_pid, &status, WNOHANG) > 0 && status != 0)
        say("%s failed; " REMEDY, ui->browser);
}

/* The browser gets a session of its own, so that it neither takes the terminal nor dies of our
 * Ctrl-C. Returns an errno. */
static int start_browser(struct ui *ui, char *url)
{
    AUTO_FREE char *program = xstrdup(ui->browser);
    posix_spawn_file_actions_t files;
    posix_spawnattr_t attributes;
    sigset_t all;
    sigfillset(&all);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGDEF);
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
    int problem = posix_spawnp(&ui->browser_pid, program, &files, &attributes,
                               (char *[]){ program, url, NULL }, environ);
    posix_spawn_file_actions_destroy(&files);
    posix_spawnattr_destroy(&attributes);
    return problem;
}

static void on_ready(struct ctl *ctl, int port, void *context)
{
    struct ui *ui = context;
    AUTO_FREE char *url = xasprintf("http://127.0.0.1:%d/", port);
    puts(url);
    fflush(stdout);
    say("serving the web page of %s to you alone; Ctrl-C stops it", ctl->destination.name);
    if (!ui->open)
        return;
    signal_handle(&ui->signals, ctl->base, SIGCHLD, on_child, ui);
    int problem = start_browser(ui, url);
    if (problem)
        say("cannot start %s: %s; " REMEDY, ui->browser, strerror(problem));
}

int command_ui(struct ctl *ctl)
{
    static const struct flag flags[] = {
        { "port", FLAG_PORT, offsetof(struct ui, port), "0",
          "The port to listen on, at 127.0.0.1. 0 picks a free one." },
        { "open", FLAG_BOOL, offsetof(struct ui, open), "true",
          "Start $BROWSER, or else xdg-open. With --no-open, only print the address." },
        { 0 },
    };
    struct ui ui = { .browser = text_or(getenv("BROWSER"), "xdg-open") };
    ctl_parse(ctl, flags, &ui, 0);
    int code = proxy_run(ctl, (uint16_t)ui.port, on_ready, &ui);
    signal_handlers_free(&ui.signals);
    return code;
}

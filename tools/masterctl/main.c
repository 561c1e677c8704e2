/* masterctl: the table of commands, and the search for the one that the command line names. */
#include <errno.h>

#include "common/base/version.h"
#include "tools/masterctl/commands/commands.h"

static const struct command commands[] = {
    { "run", "-- COMMAND [ARG...]",
      "Run a command on the cluster, show its output, and exit with its exit code.", command_run },
    { "status", "", "Show the cluster on one screen: capacity, use and trouble.", command_status },
    { "why", "[FRAMEWORK]", "Say what a framework, or a task of some size, is waiting for.",
      command_why },
    { "kill", "TASK", "Kill a task: SIGTERM, then SIGKILL after its grace period.", command_kill },
    { "logs", "TASK", "Show a task's stdout and stderr.", command_logs },
    { "task", "TASK", "Show one task: its timeline, its end, and what it used.", command_task },
    { "top", "", "Show what running tasks use, against what they asked for.", command_top },
    { "tasks", "", "List running and recently finished tasks.", command_tasks },
    { "executors", "", "List frameworks' custom executors.", command_executors },
    { "agents", "", "List agents, with what is used of what they have.", command_agents },
    { "frameworks", "", "List frameworks and their shares.", command_frameworks },
    { "offers", "", "List the offers that frameworks have yet to answer.", command_offers },
    { "teardown", "FRAMEWORK", "Remove a framework, and kill its tasks.", command_teardown },
    { "roles", "", "List roles, with their shares, weights, quota and use.", command_roles },
    { "weight", "ROLE WEIGHT", "Set how much a role gets beside its siblings.", command_weight },
    { "quota set", "ROLE", "Set what a role is guaranteed, or may have at most.",
      command_quota_set },
    { "quota clear", "ROLE", "Remove both.", command_quota_clear },
    { "reserve", "AGENT ROLE RESOURCES", "Keep some of an agent's resources for a role.",
      command_reserve },
    { "unreserve", "AGENT ROLE [RESOURCES]", "Undo that.", command_unreserve },
    { "reservations", "", "List what agents have reserved.", command_reservations },
    { "volume create", "AGENT ROLE ID", "Make a persistent volume of reserved disk.",
      command_volume_create },
    { "volume resize", "AGENT ROLE ID", "Grow or shrink one.", command_volume_resize },
    { "volume destroy", "AGENT ROLE ID", "Delete one, with its data.", command_volume_destroy },
    { "volume list", "", "List persistent volumes.", command_volume_list },
    { "proxy", "", "Let your Mesos frameworks on this host reach the master, as you.",
      command_proxy },
    { "ui", "", "Open the master's web page, from any machine.", command_ui },
    { "blacklist add", "HOST", "Keep new work off a host for a while.", command_blacklist_add },
    { "blacklist remove", "HOST", "Let a host back now.", command_blacklist_remove },
    { "blacklist clear", "", "With --automatic: remove every entry that the master made.",
      command_blacklist_clear },
    { "blacklist list", "", "List the entries in force.", command_blacklist_list },
    { "blacklist history", "", "List past and present entries, with their evidence.",
      command_blacklist_history },
    { "drain", "HOST", "Kill a host's tasks, and give it no more.", command_drain },
    { "undrain", "HOST", "End a drain.", command_undrain },
    { "agent gone", "AGENT", "Give up an agent and its tasks for good.", command_agent_gone },
    { "agent forget", "AGENT", "Drop the reservations and volumes that a removed agent left.",
      command_agent_forget },
    { "maintenance schedule", "HOST...", "Tell frameworks when hosts will be away.",
      command_maintenance_schedule },
    { "maintenance cancel", "HOST...", "Withdraw that.", command_maintenance_cancel },
    { "maintenance down", "HOST...", "Begin the maintenance: their agents are shut down.",
      command_maintenance_down },
    { "maintenance up", "HOST...", "End it.", command_maintenance_up },
    { "maintenance list", "", "List maintenance windows, and frameworks' answers.",
      command_maintenance_list },
    { "events", "", "Show what operators have done, and what has happened to the cluster.",
      command_events },
    { "doctor", "", "Check reachability, certificates, clocks, versions, hostnames and users.",
      command_doctor },
    { "backup", "FILE", "Copy the running master's database.", command_backup },
    { "restore", "FILE", "Put such a copy in the work directory of a stopped master.",
      command_restore },
    { "token create", "", "Print a token with which agents can join.", command_token_create },
    { "token list", "", "List join tokens, without their secrets.", command_token_list },
    { "token revoke", "ID_OR_TOKEN", "Let no more agents join with one.", command_token_revoke },
    { "cert issue", "USER", "Make the client file that a user on another machine needs.",
      command_cert_issue },
    { "cert revoke", "NAME_OR_SERIAL", "Revoke one certificate, or all of a user's or a host's.",
      command_cert_revoke },
    { "cert list", "", "List certificates.", command_cert_list },
    { "ca rotate", "begin|switch|finish|status", "Replace the cluster's CA, step by step.",
      command_ca_rotate },
};

static void print_commands(FILE *out, const char *group)
{
    fputs("Usage: masterctl [--master=ADDRESS] COMMAND [options]\n\nCommands:\n", out);
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        if (text_starts_with(commands[i].name, group))
            fprintf(out, "  %-20s %s\n", commands[i].name, commands[i].about);
    }
    fputs("\n`masterctl COMMAND --help` lists a command's options. See masterctl(1).\n", out);
}

/* Returns the index of the command's name: it follows the connection flags, which all take a
 * value. */
static int find_name(int argc, char **argv)
{
    int at = 1;
    while (at < argc &&
           (text_starts_with(argv[at], "--master") || text_starts_with(argv[at], "--client")))
        at += strchr(argv[at], '=') ? 1 : 2;
    return at;
}

static int report_unknown(const char *name)
{
    struct suggestion suggestion = { .typed = name };
    AUTO_FREE char *group = xasprintf("%s ", name);
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        if (text_starts_with(commands[i].name, group)) {
            print_commands(stderr, group);
            return EXIT_USAGE;
        }
        suggestion_consider(&suggestion, commands[i].name);
    }
    if (*name == '-')
        say("%s must come after the command", name);
    else if (suggestion.best)
        say("unknown command '%s'; did you mean '%s'?", name, suggestion.best);
    else
        say("unknown command '%s'; `masterctl --help` lists them", name);
    return EXIT_USAGE;
}

static int execute(const struct command *command, int argc, char **argv, int name_at)
{
    static struct ctl ctl;
    int name_end = name_at + (strchr(command->name, ' ') ? 2 : 1);
    ctl.command = command;
    for (int i = 1; i < argc; i++) {
        if (i < name_at || i >= name_end)
            ARENA_APPEND(&ctl.flags.arena, ctl.words.items, ctl.words.count, argv[i]);
    }
    int result = command->run(&ctl);
    ctl_free(&ctl);
    if (fflush(stdout) == 0 && !ferror(stdout))
        return result;
    if (errno != EPIPE)
        say("cannot write to stdout: %s", strerror(errno));
    return EXIT_FAILURE;
}

int main(int argc, char **argv)
{
    process_prepare();
    int at = find_name(argc, argv);
    const char *first = at < argc ? argv[at] : "";
    if (text_equal(first, "--version") || text_equal(first, "version"))
        return puts(MEZZO_SOFTWARE) < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
    if (!*first || text_equal(first, "--help") || text_equal(first, "-h") ||
        text_equal(first, "help")) {
        print_commands(*first ? stdout : stderr, "");
        return *first ? EXIT_SUCCESS : EXIT_USAGE;
    }
    char both[64];
    snprintf(both, sizeof(both), "%s %s", first, at + 1 < argc ? argv[at + 1] : "");
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        if (text_equal(commands[i].name, both) ||
            (text_equal(commands[i].name, first) && !strchr(first, ' ')))
            return execute(&commands[i], argc, argv, at);
    }
    return report_unknown(first);
}

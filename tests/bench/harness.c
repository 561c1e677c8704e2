#include "tests/bench/harness.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/base/text.h"
#include "common/net/address.h"

enum { TIMEOUT_S = 300, TURN_MS = 20, MOST_FLAGS = 16 };

static uint16_t free_port(void)
{
    struct address address;
    struct error err;
    address_from_ip(&address, "127.0.0.1", 0);
    AUTO_CLOSE int fd = listen_tcp(&address, &err);
    if (fd < 0)
        die("%s", err.text);
    address = address_of_socket(fd);
    return address_port(&address);
}

static void spawn_master(struct harness *harness)
{
    AUTO_ARENA struct arena arena = { 0 };
    const char *argv[2 * MOST_FLAGS] = {
        "mezzo-master",
        "--config=/dev/null",
        "--ip=127.0.0.1",
        "--hostname=localhost",
        "--max_connection_rate=1000000", /* all call from one address */
        arena_printf(&arena, "--port=%u", harness->port),
        arena_printf(&arena, "--work_dir=%s", harness->directory),
        arena_printf(&arena, "--socket=%s/master.sock", harness->directory),
    };
    size_t count = 0;
    while (argv[count])
        count++;
    for (size_t i = 0; harness->flags[i] && i < MOST_FLAGS; i++)
        argv[count++] = harness->flags[i];
    AUTO_CLOSE int log = open(arena_printf(&arena, "%s/log", harness->directory),
                              O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    harness->master = spawn_with(argv, -1, log);
}

static void await_socket(const struct harness *harness)
{
    AUTO_FREE char *path = xasprintf("%s/master.sock", harness->directory);
    for (double since = seconds_now(); access(path, F_OK) < 0; poll(NULL, 0, 1)) {
        if (seconds_now() - since > TIMEOUT_S || waitpid(harness->master, NULL, WNOHANG))
            die("the master did not start; see %s/log", harness->directory);
    }
}

void harness_start(struct harness *harness, const char *parent_directory, const char *const *flags)
{
    *harness = (struct harness){ .base = loop_create(),
                                 .directory = xasprintf("%s/master-XXXXXX", parent_directory),
                                 .flags = flags,
                                 .port = free_port(),
                                 .key = key_generate() };
    if (!mkdtemp(harness->directory))
        die("cannot make %s", harness->directory);
    spawn_master(harness);
    await_socket(harness);
    AUTO_FREE char *certificate = xasprintf("%s/tls/ca.pem", harness->directory);
    AUTO_FREE char *key = xasprintf("%s/tls/ca.key", harness->directory);
    struct error err;
    if (credential_read_file(&harness->ca, certificate, &err) < 0 ||
        credential_read_file(&harness->ca, key, &err) < 0)
        die("%s", err.text);
    harness->tls = tls_client_context(NULL, &err);
}

void harness_restart(struct harness *harness)
{
    kill(harness->master, SIGKILL);
    waitpid(harness->master, NULL, 0);
    spawn_master(harness);
}

void harness_stop(struct harness *harness)
{
    kill(harness->master, SIGKILL);
    waitpid(harness->master, NULL, 0);
    SSL_CTX_free(harness->tls);
    EVP_PKEY_free(harness->key);
    credential_free(&harness->ca);
    event_base_free(harness->base);
    remove_tree(harness->directory);
    free(harness->directory);
}

static void do_nothing(CALLBACK_OF(context UNUSED))
{
}

void harness_run_once(struct harness *harness, double since, const char *what)
{
    if (seconds_now() - since > TIMEOUT_S)
        die("gave up waiting until %s; see %s/log", what, harness->directory);
    struct event *alarm = evtimer_new(harness->base, do_nothing, NULL);
    event_after(alarm, TURN_MS);
    event_base_loop(harness->base, EVLOOP_ONCE);
    event_free(alarm);
}

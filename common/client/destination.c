#include "common/client/destination.h"

#include <sys/stat.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/base/text.h"
#include "common/model/container_info.h"
#include "common/net/address.h"

static const char UNIX_PREFIX[] = "unix:";

int destination_parse(struct destination *destination, const char *text, struct error *err)
{
    if (text_starts_with(text, UNIX_PREFIX) || *text == '/') {
        destination->socket_path = xstrdup(*text == '/' ? text : text + strlen(UNIX_PREFIX));
        destination->name = xasprintf("%s%s", UNIX_PREFIX, destination->socket_path);
        return 0;
    }
    if (zk_is_url(text)) {
        if (zk_url_parse(&destination->zk, text, err) < 0)
            return error_wrap(err, "the URL of ZooKeeper");
        destination->name = xstrdup(destination->zk.shown);
        return 0;
    }
    if (text_starts_with(text, "master@"))
        text += strlen("master@");
    const struct endpoints *masters = &destination->masters;
    if (endpoints_parse(&destination->masters, text, MASTER_PORT, err) < 0)
        return error_wrap(err, "the master's address");
    struct buf name = { 0 };
    for (size_t i = 0; i < masters->count; i++) {
        AUTO_FREE char *one = address_join(masters->items[i].host, masters->items[i].port);
        buf_separate(&name, ",");
        buf_puts(&name, one);
    }
    destination->name = buf_take(&name);
    return 0;
}

void destination_free(struct destination *destination)
{
    free(destination->name);
    free(destination->socket_path);
    endpoints_free(&destination->masters);
    zk_url_free(&destination->zk);
    free(destination->principal);
    free(destination->run_id);
    free(destination->next_socket);
    free(destination->expected_master);
    if (destination->tls)
        SSL_CTX_free(destination->tls);
    *destination = (struct destination){ 0 };
}

char *destination_local_cluster_directory(void)
{
    return xasprintf("%s/mezzo-local-%u", text_or(getenv("TMPDIR"), "/tmp"), geteuid());
}

bool destination_directory_is_ours(const char *path)
{
    struct stat status;
    return lstat(path, &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == geteuid() &&
           !(status.st_mode & (S_IWGRP | S_IWOTH));
}

char *destination_client_file_text(const char *master, const struct credential *credential)
{
    AUTO_FREE char *pem = credential_to_pem(credential);
    return xasprintf(
        "# A Mezzo client file. Keep it private, as ~/.config/mezzo/client.pem.\nmaster = %s\n%s",
        master, pem);
}

char *destination_default_client_file(void)
{
    const char *config = getenv("XDG_CONFIG_HOME");
    if (text_is_set(config))
        return xasprintf("%s/mezzo/client.pem", config);
    return xasprintf("%s/.config/mezzo/client.pem", text_or(getenv("HOME"), ""));
}

static char *master_named_in(const char *text)
{
    AUTO_FREE char *copy = xstrdup(text);
    for (char *rest = copy; rest;) {
        char *value = strsep(&rest, "\n");
        if (text_equal(text_trim(strsep(&value, "=")), "master") && value)
            return xstrdup(text_trim(strsep(&value, "#")));
    }
    return NULL;
}

static int use_client_file(struct destination *destination, const char *master, const char *path,
                           struct error *err)
{
    AUTO_FREE char *text = file_read_text(path, err);
    if (!text)
        return error_wrap(err, "the client file");
    AUTO_FREE char *named = master_named_in(text);
    if (!master && !named)
        return error_set(
            err, "the client file %s has no line 'master = HOST:PORT'; add one, or pass --master",
            path);
    if (!master && destination_parse(destination, named, err) < 0)
        return error_wrap(err, "the client file %s", path);
    AUTO_CREDENTIAL struct credential credential = { 0 };
    credential_read(&credential, text);
    if (credential_check(&credential, err) < 0)
        return error_wrap(err, "the client file %s", path);
    destination->tls = tls_client_context(&credential, err);
    return destination->tls ? 0 : -1;
}

/* Returns "RUN_ID:SECRET@MASTER" for the task that this process belongs to, or NULL. A task that an
 * agent of version 0.1.0 started has that text itself in the variable. */
static char *task_credential(void)
{
    const char *value = getenv(TASK_CREDENTIAL_VARIABLE);
    struct error unread;
    return value && *value == '/' ? file_read_text(value, &unread) : xstrdup(value);
}

/* `of_task` is what task_credential has returned. */
static int go_without_certificate(struct destination *destination, const char *of_task,
                                  struct error *err)
{
    AUTO_FREE char *copy = xstrdup(of_task);
    char *rest = copy;
    const char *run_id = strsep(&rest, ":");
    if (rest) {
        destination->run_id = xstrdup(run_id);
        digest_bytes(rest, strcspn(rest, "@"), destination->secret_digest);
    }
    destination->lacks_certificate = true;
    destination->tls = tls_client_context(NULL, err);
    return destination->tls ? 0 : -1;
}

void destination_set_credential(struct destination *destination, const char *principal,
                                const char *secret)
{
    /* Spark passes a secret on as it finds it in a file, with the end of the line. */
    size_t length = strlen(secret);
    while (length && strchr("\r\n", secret[length - 1]))
        length--;
    if (!length)
        return;
    replace_string(&destination->run_id, NULL);
    replace_string(&destination->principal, principal);
    digest_bytes(secret, length, destination->secret_digest);
}

static int use_nearest_master(struct destination *destination, const char *of_task,
                              const char *client_file, struct error *err)
{
    /* A task has the same rights on the master's host as on any other. */
    AUTO_FREE char *master_of_task = xstrdup(of_task ? strchr(of_task, '@') : NULL);
    if (master_of_task) {
        if (destination_parse(destination, text_trim(master_of_task + 1), err) < 0)
            return -1;
        return go_without_certificate(destination, of_task, err);
    }
    if (unix_socket_is_served(SYSTEM_SOCKET))
        return destination_parse(destination, SYSTEM_SOCKET, err);
    AUTO_FREE char *directory = destination_local_cluster_directory();
    AUTO_FREE char *own = xasprintf("%s%s/%s", UNIX_PREFIX, directory, SOCKET_NAME);
    if (destination_directory_is_ours(directory) &&
        unix_socket_is_served(own + strlen(UNIX_PREFIX)))
        return destination_parse(destination, own, err);
    if (getenv(TASK_CREDENTIAL_VARIABLE))
        return error_set(err, "the credential in " TASK_CREDENTIAL_VARIABLE " cannot be read: its "
                              "task has ended, or is another user's");
    if (getenv("MESOS_CONTAINER_NAME"))
        return error_set(err,
                         "no master found: a task in an image has a credential only if it asks, "
                         "by `masterctl run --credential`, the label " CREDENTIAL_LABEL
                         "=true, or " CREDENTIAL_WANTED_VARIABLE "=1 in its environment");
    return error_set(err,
                     "no master found: nothing listens on %s or %s, and there is no %s. Start a "
                     "cluster with `mezzo-local`, or name one with --master or MEZZO_MASTER",
                     SYSTEM_SOCKET, own + strlen(UNIX_PREFIX), client_file);
}

int destination_locate(struct destination *destination, const char *master, const char *client_file,
                       struct error *err)
{
    master = text_or(master, text_or(getenv("MEZZO_MASTER"), NULL));
    client_file = text_or(client_file, text_or(getenv("MEZZO_CLIENT_FILE"), NULL));
    if (master && destination_parse(destination, master, err) < 0)
        return -1;
    if (destination->socket_path)
        return 0;
    AUTO_FREE char *usual = destination_default_client_file();
    if (client_file || access(usual, F_OK) == 0)
        return use_client_file(destination, master, client_file ? client_file : usual, err);
    AUTO_FREE char *of_task = task_credential();
    if (master)
        return go_without_certificate(destination, of_task, err);
    return use_nearest_master(destination, of_task, usual, err);
}

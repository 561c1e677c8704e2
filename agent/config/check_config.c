#include "agent/config/check_config.h"

#include <errno.h>

#include "agent/config/host_setup.h"
#include "agent/runtime/work_dir_flaws.h"
#include "common/base/log.h"
#include "common/net/certificate.h"
#include "common/net/join_token.h"

static int check_certificate(const char *path, const char *hostname, struct error *err)
{
    AUTO_CREDENTIAL struct credential credential = { 0 };
    struct identity identity;
    if (credential_read_file(&credential, path, err) < 0)
        return -1;
    return master_client_check_credential(&credential, hostname, &identity, err) < 0
               ? error_wrap(err, "%s", path)
               : 0;
}

static int check_join_settings(const struct agent_options *options, struct error *err)
{
    const char *token = options->master_client.join_token;
    char pin[DIGEST_TEXT_SIZE];
    if (token)
        return join_token_read_pin(token, pin, err) < 0 ? error_in_flag(err, "join_token") : 0;
    AUTO_FREE char *path = master_client_credential_path(options->daemon.work_dir);
    if (check_certificate(path, options->daemon.hostname, err) == 0)
        return 0;
    return err->sys == ENOENT
               ? error_set(err, "this agent has not joined a cluster yet, so it needs a "
                                "--join_token from `masterctl token create`")
               : error_wrap(err, "without a --join_token, the agent needs its certificate");
}

static int check_work_dir(const char *work_dir, struct error *err)
{
    AUTO_ARENA struct arena arena = { 0 };
    AUTO_BUF struct buf all = { 0 };
    struct work_dir_flaws flaws = work_dir_find_flaws(work_dir, NULL, &arena);
    for (size_t i = 0; i < flaws.count; i++) {
        if (flaws.items[i].may_be_meant) {
            log_warn("work directory is unfit for tasks reason=%s", flaws.items[i].text);
            continue;
        }
        buf_separate(&all, ". And ");
        buf_puts(&all, flaws.items[i].text);
    }
    return all.length ? error_about_flag(err, "work_dir", ": %s", all.data) : 0;
}

int agent_check_config(struct agent_options *options, struct error *err)
{
    if (daemon_check_machine(&options->daemon, &options->flags.arena, err) < 0 ||
        check_work_dir(options->daemon.work_dir, err) < 0 || !host_setup_detect(options, err))
        return -1;
    return check_join_settings(options, err);
}

#include "master/auth/master_hosts.h"

#include <errno.h>

#include "common/base/file.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/model/mesos_rules.h"
#include "common/net/address.h"

struct master_hosts {
    const struct keyring *keyring;
    const struct keyring_files *files;
    char *path;
    struct buf lines; /* begins and ends with a newline */
};

char *host_canonical(const char *host)
{
    struct address address;
    char *name = hostname_canonical(host);
    if (address_from_ip(&address, name, 0))
        replace_string(&name, address_ip(&address).text);
    return name;
}

static bool is_listed(const struct master_hosts *hosts, const char *canonical)
{
    AUTO_FREE char *line = xasprintf("\n%s\n", canonical);
    return strstr(buf_text(&hosts->lines), line) != NULL;
}

static void add_line(struct master_hosts *hosts, const char *host)
{
    AUTO_FREE char *canonical = host_canonical(text_or(host, ""));
    if (*canonical && !is_listed(hosts, canonical))
        buf_printf(&hosts->lines, "%s\n", canonical);
}

struct master_hosts *master_hosts_load(const struct keyring *keyring,
                                       const struct keyring_files *files)
{
    struct master_hosts *hosts = NEW(struct master_hosts, .keyring = keyring, .files = files,
                                     .path = xasprintf("%s/tls/masters", files->work_dir));
    struct error err;
    AUTO_FREE char *text = file_read_text(hosts->path, &err);
    if (!text && err.sys != ENOENT)
        log_warn("list of masters not read reason=%s effect=it is begun anew", err.text);
    buf_putc(&hosts->lines, '\n');
    for (char *rest = text; rest;)
        add_line(hosts, text_trim(strsep(&rest, "\n")));
    return hosts;
}

void master_hosts_destroy(struct master_hosts *hosts)
{
    if (!hosts)
        return;
    buf_free(&hosts->lines);
    free(hosts->path);
    free(hosts);
}

void master_hosts_add(struct master_hosts *hosts, const MasterInfo *master)
{
    size_t before = hosts->lines.length;
    struct error err;
    add_line(hosts, master->hostname);
    add_line(hosts, master->address ? master->address->ip : NULL);
    if (hosts->lines.length != before &&
        file_replace(hosts->path, buf_text(&hosts->lines) + 1, 0644, &err) < 0)
        log_warn("list of masters not written reason=%s effect=it lasts until the master stops",
                 err.text);
}

bool master_hosts_contain(const struct master_hosts *hosts, const char *host)
{
    AUTO_FREE char *wanted = host_canonical(host);
    const char *const own[] = { hosts->files->hostname, hosts->files->ip, "localhost", "127.0.0.1",
                                "::1" };
    for (size_t i = 0; i < COUNT_OF(own); i++) {
        AUTO_FREE char *canonical = host_canonical(own[i]);
        if (text_equal(canonical, wanted))
            return true;
    }
    return is_listed(hosts, wanted) ||
           certificate_is_for_host(hosts->keyring->current.own.certificate, wanted);
}

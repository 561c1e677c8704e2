#include "master/core/cluster/frameworks.h"

#include <inttypes.h>
#include <math.h>

#include "master/core/alloc/framework_roles.h"
#include "master/core/alloc/min_allocatable.h"
#include "master/core/base/announcements.h"
#include "master/core/base/users.h"
#include "master/core/blacklist/blacklist.h"

/* This is the most that Mesos can hold: 2^63 nanoseconds. */
#define MAX_FAILOVER_S 9.2e9

enum {
    MAX_ROLES = 1000,
    MAX_INFO_BYTES = 64 * KIB /* an agent reports every one of its frameworks in one frame */
};

static int check_roles(const FrameworkInfo *info, struct error *err)
{
    bool multi_role = HAS_CAPABILITY(info, MULTI_ROLE);
    if (multi_role && info->n_roles && framework_sets_role(info))
        return error_set(err, "a MULTI_ROLE framework sets `roles`, not `role` as well");
    if (!multi_role && info->n_roles)
        return error_set(err, "`roles` needs the MULTI_ROLE capability");
    struct role_names roles = framework_roles(info);
    if (roles.count > MAX_ROLES || info->n_offer_filters > MAX_ROLES)
        return error_set(err, "a framework may have at most %d roles", MAX_ROLES);
    for (size_t i = 0; i < roles.count; i++) {
        if (check_role(roles.items[i], err) < 0)
            return -1;
        if (roles_include((struct role_names){ .items = roles.items, .count = i }, roles.items[i]))
            return error_set(err, "the role '%s' is listed twice", roles.items[i]);
    }
    return 0;
}

static int check_offer_filters(const FrameworkInfo *info, struct error *err)
{
    for (size_t i = 0; i < info->n_offer_filters; i++) {
        const OfferFilters *filters = info->offer_filters[i]->value;
        if (!filters || !filters->min_allocatable_resources)
            continue;
        struct min_allocatable *min_allocatable =
            min_allocatable_from_message(filters->min_allocatable_resources, err);
        if (!min_allocatable)
            return error_wrap(err, "offer_filters[%s]", text_or(info->offer_filters[i]->key, ""));
        min_allocatable_destroy(min_allocatable);
    }
    return 0;
}

int framework_info_check(const FrameworkInfo *info, struct error *err)
{
    if (protobuf_c_message_get_packed_size(&info->base) > MAX_INFO_BYTES)
        return error_set(err, "the FrameworkInfo is larger than %s",
                         format_size(MAX_INFO_BYTES).text);
    if (info->id && *info->id->value && check_id("framework id", info->id->value, err) < 0)
        return -1;
    if (isnan(info->failover_timeout) || info->failover_timeout > MAX_FAILOVER_S)
        return error_set(err, "failover_timeout must be at most %g seconds", MAX_FAILOVER_S);
    if (check_roles(info, err) < 0)
        return -1;
    return check_offer_filters(info, err);
}

static void set_extra_roles(struct framework *framework, size_t count)
{
    framework->user->extra_roles += count - framework->extra_roles;
    framework->extra_roles = count;
}

void framework_set_info(struct master *master, struct framework *framework,
                        const FrameworkInfo *info, struct role_names suppressed)
{
    FrameworkInfo *copy = pb_clone(info, NULL);
    pb_free(framework->info);
    framework->info = copy;
    set_extra_roles(framework, user_count_extra_roles(framework_roles(copy)));
    framework_roles_update(master, framework, suppressed);
}

struct framework *framework_create(struct master *master, const FrameworkInfo *info,
                                   const char *owner)
{
    struct framework *framework =
        NEW(struct framework, .id = xstrdup(info->id->value), .owner = xstrdup(owner),
            .registered_ms = master->timers.wall_ms,
            .user = user_acquire(master, user_name_for_share(owner, info)));
    framework->serial = ordered_set_add(&master->frameworks, framework);
    map_put(&master->frameworks_by_id, framework->id, framework);
    framework_roles_add_framework(framework);
    blacklist_add_framework(framework);
    framework_set_info(master, framework, info, (struct role_names){ 0 });
    return framework;
}

static void write_record(struct master *master, const struct framework *framework, bool erase)
{
    FrameworkRow *row =
        MSG(FrameworkRow, .id = framework->id, .name = framework->info->name,
            .user = framework->info->user, .owner = framework->owner,
            .instance = framework->instance, SET(registered_ms, framework->registered_ms),
            MAYBE(removed_ms, framework->removed_ms != 0, framework->removed_ms),
            .info = framework->info, .principal = framework->principal,
            SET(lost_track, framework->lost_track),
            MAYBE(named_root, framework->named_root, framework->named_root),
            .access = framework->access,
            MAYBE(told_lost_ms, framework->told_lost_ms != 0, framework->told_lost_ms));
    JOURNAL_ROW(master, FRAMEWORKS, erase, .frameworks = row);
}

void framework_save(struct master *master, struct framework *framework)
{
    announce_framework_change(master, framework);
    write_record(master, framework, false);
}

void framework_drop_roles(struct master *master, struct framework *framework)
{
    framework_roles_destroy(master, framework);
    set_extra_roles(framework, 0);
}

struct framework *framework_restore(struct master *master, const FrameworkRow *row,
                                    struct error *err)
{
    if (!row->info || !row->info->id || !row->owner) {
        error_set(err, "its info or owner is missing");
        return NULL;
    }
    struct framework *framework = framework_create(master, row->info, row->owner);
    framework->instance = xstrdup(row->instance);
    framework->principal = xstrdup(row->principal);
    framework->lost_track = row->lost_track;
    framework->named_root = row->named_root;
    framework->told_lost_ms = row->told_lost_ms;
    framework->access = pb_clone(row->access, NULL);
    framework->predates_master = true;
    framework->registered_ms = row->registered_ms;
    announce_skip_framework(framework);
    framework->removed_ms = row->removed_ms;
    if (framework->removed_ms) {
        framework_drop_roles(master, framework);
        user_history_add(&master->removed_frameworks, framework->user->name,
                         &framework->removed_link);
    }
    return framework;
}

const char *framework_new_id(struct master *master, struct arena *arena)
{
    for (;;) {
        const char *id = arena_printf(arena, "%s-%04" PRIu64, master->id, master->frameworks_made);
        master->frameworks_made++;
        if (!map_get(&master->frameworks_by_id, id))
            return id;
    }
}

void framework_set_scheduler(struct framework *framework, const char *instance,
                             const char *principal, const Attachment *attachment)
{
    replace_string(&framework->instance, instance);
    replace_string(&framework->principal, principal);
    pb_free(framework->attachment);
    framework->attachment = pb_clone(attachment, NULL);
}

void framework_set_access(struct framework *framework, const FrameworkAccess *access)
{
    pb_free(framework->access);
    framework->access = pb_clone(access, NULL);
}

void framework_set_owner(struct framework *framework, const char *owner)
{
    replace_string(&framework->owner, owner);
    replace_string(&framework->instance, NULL);
    replace_string(&framework->principal, NULL);
}

void framework_note_recovered(struct framework *framework, bool is_unverified)
{
    framework->predates_master = true;
    framework->lost_track = true;
    framework->is_unverified = is_unverified;
}

void framework_note_verified(struct framework *framework)
{
    framework->is_unverified = false;
}

void framework_note_lost_track(struct master *master, struct framework *framework)
{
    framework->lost_track = true;
    framework_save(master, framework);
}

void framework_note_told_lost(struct master *master, struct framework *framework)
{
    framework->told_lost_ms = master->timers.wall_ms;
    framework_save(master, framework);
}

void framework_mark_removed(struct master *master, struct framework *framework)
{
    framework->removed_ms = master->timers.wall_ms;
    user_history_add(&master->removed_frameworks, framework->user->name, &framework->removed_link);
    framework_save(master, framework);
}

void framework_erase(struct master *master, const struct framework *framework)
{
    write_record(master, framework, true);
}

void framework_destroy(struct master *master, struct framework *framework)
{
    framework_drop_roles(master, framework);
    framework_roles_remove_framework(framework);
    blacklist_forget_framework(master, framework);
    announce_forget_framework(framework);
    user_history_remove(&master->removed_frameworks, &framework->removed_link);
    map_remove(&master->frameworks_by_id, framework->id);
    ordered_set_remove(&master->frameworks, framework->serial);
    user_release(master, framework->user);
    pb_free(framework->info);
    pb_free(framework->access);
    pb_free(framework->attachment);
    free(framework->id);
    free(framework->owner);
    free(framework->principal);
    free(framework->instance);
    free(framework);
}

void frameworks_free(struct master *master)
{
    user_history_free(&master->removed_frameworks);
    ordered_set_free(&master->frameworks);
    map_free(&master->frameworks_by_id);
}

void framework_set_named_root(struct framework *framework, bool named_root)
{
    framework->named_root = named_root;
}

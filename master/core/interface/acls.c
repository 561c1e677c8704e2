#include "master/core/interface/acls.h"

#include <jansson.h>

#include "common/base/text.h"
#include "common/base/units.h"
#include "common/codec/json_config.h"

#define FOR_OPERATORS "that is for operators"
#define FOR_THE_OWNER "only its owner or an operator may"

static const struct {
    const char *name;
    const char *object;      /* the key of a rule's second side */
    const char *verb_phrase; /* completes "ann may not ..." */
    const char *who_may;     /* without a rule */
} actions[ACL_ACTIONS] = {
    [ACL_REGISTER_FRAMEWORKS] = { "register_frameworks", "roles", "use the role" },
    [ACL_RUN_TASKS] = { "run_tasks", "users", "run tasks as",
                        "only an operator may name another user" },
    [ACL_TEARDOWN_FRAMEWORKS] = { "teardown_frameworks", "framework_principals",
                                  "tear down a framework of", FOR_THE_OWNER },
    [ACL_RESERVE_RESOURCES] = { "reserve_resources", "roles", "reserve resources for",
                                FOR_OPERATORS },
    [ACL_UNRESERVE_RESOURCES] = { "unreserve_resources", "reserver_principals",
                                  "undo a reservation by", "only its maker or an operator may" },
    [ACL_CREATE_VOLUMES] = { "create_volumes", "roles", "create volumes for", FOR_OPERATORS },
    [ACL_DESTROY_VOLUMES] = { "destroy_volumes", "creator_principals", "destroy a volume of",
                              FOR_THE_OWNER },
    [ACL_RESIZE_VOLUMES] = { "resize_volumes", "roles", "resize this volume of the role",
                             FOR_THE_OWNER },
    [ACL_UPDATE_WEIGHTS] = { "update_weights", "roles", "set the weight of", FOR_OPERATORS },
    [ACL_UPDATE_QUOTAS] = { "update_quotas", "roles", "set the quota of", FOR_OPERATORS },
};

/* Keys that older releases of Mesos had. */
static const struct {
    const char *action; /* whose rules had the key; NULL for the name of an action */
    const char *keys;
    const char *remedy;
} retired[] = {
    { "reserve_resources", "resources", "rename it to `roles`" },
    { "create_volumes", "volume_types", "rename it to `roles`" },
    { NULL, "shutdown_frameworks", "rename it to `teardown_frameworks`" },
    { NULL, "set_quotas remove_quotas",
      "use `update_quotas`, whose rules have `principals` and `roles` and cover both" },
};

/* Mesos's other actions, by what Mezzo does in place of their rules. */
static const struct {
    const char *names;
    const char *instead;
} unenforced[] = {
    { "view_frameworks view_tasks view_executors view_containers view_roles view_flags get_quotas "
      "get_endpoints get_maintenance_schedules get_maintenance_statuses",
      "every caller may look, and only its user and operators see a task's command" },
    { "access_sandboxes", "only a task's user and operators may read its sandbox" },
    { "access_mesos_logs", "the daemons do not serve their logs" },
    { "register_agents", "an agent joins with a token from `masterctl token create`" },
    { "update_maintenance_schedules start_maintenances stop_maintenances drain_agents "
      "deactivate_agents reactivate_agents mark_agents_gone set_log_level",
      "only operators may do that" },
    { "launch_nested_containers_as_user launch_nested_containers_under_parent_with_user "
      "launch_nested_container_sessions_as_user "
      "launch_nested_container_sessions_under_parent_with_user kill_nested_containers "
      "wait_nested_containers remove_nested_containers attach_containers_input "
      "attach_containers_output launch_standalone_containers kill_standalone_containers "
      "wait_standalone_containers remove_standalone_containers view_standalone_containers "
      "prune_images",
      "the agent takes no such call" },
    { "modify_resource_provider_configs mark_resource_providers_gone view_resource_providers "
      "create_block_disks destroy_block_disks create_mount_disks destroy_mount_disks "
      "destroy_raw_disks",
      "there are no resource providers" },
};

struct entity {
    enum { SOME, ANY, NONE } type;
    const char **values;
    size_t count;
};

struct rule {
    struct entity principals;
    struct entity objects;
};

struct acls {
    struct arena arena;
    bool is_permissive;
    struct rule *rules[ACL_ACTIONS];
    size_t counts[ACL_ACTIONS];
};

/* ---- Reading. The generic JSON reader skips what it does not know, which here must not happen. */

struct reader {
    struct acls *acls;
    struct buf path; /* of what is being read, and so of the mistake once there is one */
    struct error *err;
};

/* `key` is not among `known`, whose names ", " separates. `action` is NULL at the top level. */
static int refuse_key(struct reader *reader, const char *action, const char *key, const char *known)
{
    struct suggestion suggestion = { .typed = key };
    buf_separate(&reader->path, ".");
    buf_puts(&reader->path, key);
    for (size_t i = 0; i < COUNT_OF(retired); i++) {
        if (text_equal(retired[i].action, action) && text_lists(retired[i].keys, key))
            return error_set(reader->err, "Mesos has retired the key `%s`; %s", key,
                             retired[i].remedy);
    }
    for (size_t i = 0; !action && i < COUNT_OF(unenforced); i++) {
        if (text_lists(unenforced[i].names, key))
            return error_set(reader->err,
                             "Mezzo would not enforce `%s`: %s; remove it if that will do", key,
                             unenforced[i].instead);
    }
    AUTO_FREE char *names = xstrdup(known);
    for (char *rest = names; rest;) {
        const char *name = strsep(&rest, ", ");
        if (*name)
            suggestion_consider(&suggestion, name);
    }
    if (suggestion.best)
        return error_set(reader->err, "the key `%.100s` is unknown; did you mean `%s`?", key,
                         suggestion.best);
    return error_set(reader->err, "the key `%.100s` is unknown; remove it, or use one of: %s", key,
                     known);
}

static int check_keys(struct reader *reader, const char *action, json_t *object, const char *known)
{
    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at)) {
        if (!text_lists(known, json_object_iter_key(at)))
            return refuse_key(reader, action, json_object_iter_key(at), known);
    }
    return 0;
}

static int check_value(const char *value, bool is_role, struct error *err)
{
    size_t length = strlen(value);
    bool is_prefix = length > 2 && text_equal(value + length - 2, "/%");
    if (strchr(value, '%') && !(is_role && is_prefix && strchr(value, '%') == value + length - 1))
        return error_set(err,
                         "'%s': %% can only end a role, as in 'eng/%%'; list whole names, or use "
                         "{\"type\": \"ANY\"}",
                         value);
    struct error cause;
    if (is_role && check_role(value, &cause) < 0)
        return error_set(err, "%s; correct it, with one role in each pair of quotes", cause.text);
    /* A rule that denies such a name would never match. */
    if (*value == ' ' || value[length - 1] == ' ' || !text_is_clean(value))
        return error_set(err, "'%s' has a stray space; remove that", value);
    return 0;
}

static int read_values(struct reader *reader, struct entity *entity, const json_t *values,
                       bool are_roles)
{
    struct arena *arena = &reader->acls->arena;
    size_t mark = reader->path.length;
    for (size_t i = 0; i < json_array_size(values); i++) {
        const char *value = json_string_value(json_array_get(values, i));
        buf_truncate(&reader->path, mark);
        buf_printf(&reader->path, ".values[%zu]", i);
        if (!text_is_set(value))
            return error_set(reader->err,
                             "values[%zu] is empty or not text; write a name in quotes", i);
        if (check_value(value, are_roles, reader->err) < 0)
            return -1;
        ARENA_APPEND(arena, entity->values, entity->count, arena_strdup(arena, value));
    }
    return 0;
}

#define ENTITY_FORMS "{\"values\": [NAME, ...]}, {\"type\": \"ANY\"} or {\"type\": \"NONE\"}"

/* An entity has a type of ANY or NONE and no values; or values, and perhaps the type SOME. */
static int read_entity_type(struct entity *entity, const json_t *json, struct error *err)
{
    const json_t *values = json_object_get(json, "values");
    const json_t *given = json_object_get(json, "type");
    const char *type = given ? text_or(json_string_value(given), "") : "SOME";
    if (text_equal(type, "ANY") || text_equal(type, "NONE"))
        entity->type = text_equal(type, "ANY") ? ANY : NONE;
    else if (!text_equal(type, "SOME"))
        return error_set(err, "its `type` is unknown; write \"ANY\", \"NONE\" or \"SOME\"");
    if (values && !json_is_array(values))
        return error_set(err, "`values` is not a list; write [NAME, ...], even for one name");
    if (entity->type != SOME && json_array_size(values))
        return error_set(err,
                         "the type %s covers every name, so `values` would be skipped; remove one "
                         "of the two. To deny those names, keep them and make the other side NONE",
                         type);
    if (entity->type == SOME && !json_array_size(values))
        return error_set(err,
                         "it has no names, so the rule would never match; write " ENTITY_FORMS);
    return 0;
}

static int read_entity(struct reader *reader, struct entity *entity, const json_t *rule,
                       const char *key)
{
    struct error *err = reader->err;
    size_t mark = reader->path.length;
    buf_printf(&reader->path, ".%s", key);
    json_t *json = json_object_get(rule, key);
    if (!json)
        return error_set(err, "`%s` is missing; add it, as " ENTITY_FORMS, key);
    if (!json_is_object(json))
        return error_set(err, "`%s` must be " ENTITY_FORMS, key);
    if (check_keys(reader, key, json, "type, values") < 0 ||
        read_entity_type(entity, json, err) < 0 ||
        read_values(reader, entity, json_object_get(json, "values"), text_equal(key, "roles")) < 0)
        return error_wrap(err, "%s", key);
    buf_truncate(&reader->path, mark);
    return 0;
}

static int read_rule(struct reader *reader, struct rule *rule, json_t *json, enum acl_action action)
{
    const char *object_key = actions[action].object;
    AUTO_FREE char *keys = xasprintf("principals, %s", object_key);
    if (!json_is_object(json))
        return error_set(reader->err, "a rule must be an object with `principals` and `%s`",
                         object_key);
    if (check_keys(reader, actions[action].name, json, keys) < 0 ||
        read_entity(reader, &rule->principals, json, "principals") < 0)
        return -1;
    return read_entity(reader, &rule->objects, json, object_key);
}

static int read_rules(struct reader *reader, enum acl_action action, const json_t *list)
{
    struct acls *acls = reader->acls;
    struct error *err = reader->err;
    if (!json_is_array(list))
        return error_set(err, "`%s` must be a list of rules, in [ ] even if there is one",
                         actions[action].name);
    for (size_t i = 0; i < json_array_size(list); i++) {
        json_t *json = json_array_get(list, i);
        struct rule rule = { 0 };
        buf_truncate(&reader->path, strlen(actions[action].name));
        buf_printf(&reader->path, "[%zu]", i);
        if (read_rule(reader, &rule, json, action) < 0)
            return error_wrap(err, "%s[%zu]", actions[action].name, i);
        ARENA_APPEND(&acls->arena, acls->rules[action], acls->counts[action], rule);
    }
    return 0;
}

static int read_member(struct reader *reader, const char *key, const json_t *value)
{
    struct error *err = reader->err;
    buf_truncate(&reader->path, 0);
    buf_puts(&reader->path, key);
    if (text_equal(key, "permissive")) {
        reader->acls->is_permissive = json_is_true(value);
        return json_is_boolean(value)
                   ? 0
                   : error_set(err, "`permissive` must be true or false, without quotes");
    }
    AUTO_BUF struct buf known = { 0 };
    for (enum acl_action action = 0; action < ACL_ACTIONS; action++) {
        if (text_equal(key, actions[action].name))
            return read_rules(reader, action, value);
        buf_separate(&known, ", ");
        buf_puts(&known, actions[action].name);
    }
    buf_puts(&known, ", permissive");
    buf_truncate(&reader->path, 0);
    return refuse_key(reader, NULL, key, buf_text(&known));
}

static int read_file(struct reader *reader, json_t *root)
{
    if (!json_is_object(root))
        return error_set(reader->err,
                         "expected a JSON object, such as {\"run_tasks\": [RULE, ...]}");
    for (void *at = json_object_iter(root); at; at = json_object_iter_next(root, at)) {
        if (read_member(reader, json_object_iter_key(at), json_object_iter_value(at)) < 0)
            return -1;
    }
    return 0;
}

struct acls *acls_parse(const char *json, struct error *err)
{
    json_t *root = json_config_load(json, err);
    if (!root)
        return NULL;
    struct reader reader = { .acls = NEW(struct acls, .is_permissive = true), .err = err };
    if (read_file(&reader, root) < 0) {
        json_config_locate(json, buf_text(&reader.path), err);
        acls_destroy(reader.acls);
        reader.acls = NULL;
    }
    json_decref(root);
    buf_free(&reader.path);
    return reader.acls;
}

bool acls_are_permissive(const struct acls *acls)
{
    return acls->is_permissive;
}

void acls_destroy(struct acls *acls)
{
    if (!acls)
        return;
    arena_free(&acls->arena);
    free(acls);
}

/* ---- Deciding */

static bool matches(const struct entity *entity, const char *name)
{
    for (size_t i = 0; name && i < entity->count; i++) {
        const char *value = entity->values[i];
        size_t length = strlen(value);
        bool is_prefix = value[length - 1] == '%';
        if (is_prefix ? strncmp(value, name, length - 1) == 0 : text_equal(value, name))
            return true;
    }
    return entity->type != SOME;
}

static const struct rule *first_match(const struct acls *acls, enum acl_action action,
                                      const char *principal, const char *object)
{
    for (size_t i = 0; acls && i < acls->counts[action]; i++) {
        const struct rule *rule = &acls->rules[action][i];
        if (matches(&rule->principals, principal) && matches(&rule->objects, object))
            return rule;
    }
    return NULL;
}

static bool denies(const struct rule *rule)
{
    return rule && (rule->principals.type == NONE || rule->objects.type == NONE);
}

int acls_check(struct acl_subject subject, enum acl_action action, const char *object,
               bool by_default, struct error *err)
{
    const char *who = text_or(subject.principal, "an anonymous caller");
    const struct rule *rule = first_match(subject.acls, action, subject.principal, object);
    /* A label proves nothing, so no rule grants anything to it. But a rule that denies it by name
     * applies, since the operator meant that framework. */
    const struct rule *against = first_match(subject.acls, action, subject.label, object);
    if (!denies(rule) && denies(against) && against->principals.type == SOME) {
        rule = against;
        who = subject.label;
    }
    bool is_allowed_without_rule = by_default && (!subject.acls || subject.acls->is_permissive);
    if (rule ? !denies(rule) : is_allowed_without_rule)
        return 0;
    error_set(err, "%.255s may not %s %.255s", who, actions[action].verb_phrase,
              text_or(object, rule || by_default ? "no principal" : "another user"));
    struct error denial = *err;
    if (rule)
        return error_set(err, "%s: %s[%td] of the master's --acls denies it", denial.text,
                         actions[action].name, rule - subject.acls->rules[action]);
    if (!by_default)
        return error_set(err, "%s: %s", denial.text, actions[action].who_may);
    return error_set(err, "%s: the master's --acls are not permissive, and no rule in %s allows it",
                     denial.text, actions[action].name);
}

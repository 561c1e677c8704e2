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

static int check_value(const char *value, bool is_role, struct error *err)
{
    size_t length = strlen(value);
    bool is_prefix = length > 2 && text_equal(value + length - 2, "/%");
    if (strchr(value, '%') && !(is_role && is_prefix && strchr(value, '%') == value + length - 1))
        return error_set(err, "'%s': %% can only end a role, as in 'eng/%%'", value);
    if (is_role)
        return check_role(value, err);
    /* A rule that denies such a name would never match. */
    if (*value == ' ' || value[length - 1] == ' ' || !text_is_clean(value))
        return error_set(err, "'%s' has a stray space", value);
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
            return error_set(reader->err, "values[%zu] is not a name in quotes", i);
        if (check_value(value, are_roles, reader->err) < 0)
            return -1;
        ARENA_APPEND(arena, entity->values, entity->count, arena_strdup(arena, value));
    }
    return 0;
}

/* An entity has a type of ANY or NONE and nothing else; or values, and perhaps the type SOME. */
static bool read_entity_type(struct entity *entity, const json_t *json)
{
    const char *type = json_string_value(json_object_get(json, "type"));
    if (text_equal(type, "ANY") || text_equal(type, "NONE")) {
        entity->type = text_equal(type, "ANY") ? ANY : NONE;
        return json_object_size(json) == 1;
    }
    entity->type = SOME;
    size_t keys = text_equal(type, "SOME") ? 2 : 1;
    return json_object_size(json) == keys && json_array_size(json_object_get(json, "values")) > 0;
}

static int read_entity(struct reader *reader, struct entity *entity, const json_t *rule,
                       const char *key)
{
    struct error *err = reader->err;
    size_t mark = reader->path.length;
    buf_printf(&reader->path, ".%s", key);
    const json_t *json = json_object_get(rule, key);
    const json_t *values = json_object_get(json, "values");
    if (!read_entity_type(entity, json))
        return error_set(err,
                         "`%s` must be {\"values\": [NAME, ...]}, {\"type\": \"ANY\"} or "
                         "{\"type\": \"NONE\"}",
                         key);
    if (read_values(reader, entity, values, text_equal(key, "roles")) < 0)
        return error_wrap(err, "%s", key);
    buf_truncate(&reader->path, mark);
    return 0;
}

static int read_rule(struct reader *reader, struct rule *rule, const json_t *json,
                     const char *object_key)
{
    if (read_entity(reader, &rule->principals, json, "principals") < 0 ||
        read_entity(reader, &rule->objects, json, object_key) < 0)
        return -1;
    if (json_object_size(json) != 2)
        return error_set(reader->err, "it may have only `principals` and `%s`", object_key);
    return 0;
}

static int read_rules(struct reader *reader, enum acl_action action, const json_t *list)
{
    struct acls *acls = reader->acls;
    struct error *err = reader->err;
    if (!json_is_array(list))
        return error_set(err, "`%s` must be a list of rules", actions[action].name);
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *json = json_array_get(list, i);
        struct rule rule = { 0 };
        buf_truncate(&reader->path, strlen(actions[action].name));
        buf_printf(&reader->path, "[%zu]", i);
        if (read_rule(reader, &rule, json, actions[action].object) < 0)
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
        return json_is_boolean(value) ? 0 : error_set(err, "`permissive` must be true or false");
    }
    AUTO_BUF struct buf known = { 0 };
    for (enum acl_action action = 0; action < ACL_ACTIONS; action++) {
        if (text_equal(key, actions[action].name))
            return read_rules(reader, action, value);
        buf_separate(&known, ", ");
        buf_puts(&known, actions[action].name);
    }
    return error_set(
        err,
        "Mezzo would not enforce `%.100s`; remove it, and see what mezzo-master(8) lets "
        "users do. It enforces %s",
        key, known.data);
}

static int read_file(struct reader *reader, json_t *root)
{
    if (!json_is_object(root))
        return error_set(reader->err, "expected a JSON object");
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

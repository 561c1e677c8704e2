/* Parses Mesos's --acls file and decides by it. A rule can deny what Mezzo would allow, and grant
 * what it would not; the first rule that matches decides. Parsed rules never change, and belong to
 * the caller of acls_parse. */
#pragma once

#include "common/base/error.h"
#include "common/model/identity.h"

struct acls;

enum acl_action {
    ACL_REGISTER_FRAMEWORKS,
    ACL_RUN_TASKS,
    ACL_TEARDOWN_FRAMEWORKS,
    ACL_RESERVE_RESOURCES,
    ACL_UNRESERVE_RESOURCES,
    ACL_CREATE_VOLUMES,
    ACL_DESTROY_VOLUMES,
    ACL_RESIZE_VOLUMES,
    ACL_UPDATE_WEIGHTS,
    ACL_UPDATE_QUOTAS,
    ACL_ACTIONS
};

/* Refuses whatever it would not enforce. */
struct acls *acls_parse(const char *json, struct error *err);
bool acls_are_permissive(const struct acls *acls);
void acls_destroy(struct acls *acls); /* accepts NULL */

/* The subject of an access check is whoever wants to act. It borrows all of its members. */
struct acl_subject {
    const struct acls *acls; /* NULL without --acls */
    const char *principal;   /* as proved: that of its secret, or its user; NULL if anonymous */
    const char *label;       /* what its FrameworkInfo says; may be NULL */
};

/* Returns 0 if the subject may act on `object`, which may be NULL; or says why not. `by_default` is
 * the answer where no rule gives one. */
int acls_check(struct acl_subject subject, enum acl_action action, const char *object,
               bool by_default, struct error *err);

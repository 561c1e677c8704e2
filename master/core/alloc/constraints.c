#include "master/core/alloc/constraints.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "common/base/text.h"
#include "common/model/mesos_rules.h"
#include "common/resources/convert.h"

#define PREDICATE(name) SCHEDULER_ATTRIBUTE_CONSTRAINT_PREDICATE_PREDICATE_##name
#define SELECTOR(name) SCHEDULER_ATTRIBUTE_CONSTRAINT_SELECTOR_##name

enum { MAX_TESTS = 1000, MAX_REGEX_SIZE = 4096, WORKSPACE = 1000, MATCH_LIMIT = 1000 };

struct test {
    const SchedulerAttributeConstraintSelector *selector;
    const char *equal; /* if this and `regex` are NULL, the test is for existence */
    pcre2_code *regex;
    bool is_negated;
    bool ends_group;
};

struct constraints {
    struct arena arena;
    const SchedulerOfferConstraintsRoleConstraints *message;
    struct test *tests;
    size_t count;
    bool is_strict;
    pcre2_match_data *match;
    pcre2_match_context *limits;
};

static int compile_regex(struct test *test, const char *pattern, struct error *err)
{
    int code = 0;
    size_t at = 0;
    size_t size = 0;
    uint32_t references = 0;
    char why[128];
    bool is_for_hostname =
        test->selector->selector_case == SELECTOR(SELECTOR_PSEUDOATTRIBUTE_TYPE) &&
        test->selector->pseudoattribute_type == SELECTOR(PSEUDOATTRIBUTE_TYPE_HOSTNAME);
    if (strlen(pattern) > MAX_REGEX_SIZE)
        return error_set(err, "a regular expression is longer than %d bytes", MAX_REGEX_SIZE);
    test->regex =
        pcre2_compile((PCRE2_SPTR)pattern, PCRE2_ZERO_TERMINATED,
                      PCRE2_UTF | PCRE2_ANCHORED | PCRE2_ENDANCHORED | PCRE2_NEVER_BACKSLASH_C |
                          (is_for_hostname ? PCRE2_CASELESS : 0),
                      &code, &at, NULL);
    if (!test->regex) {
        pcre2_get_error_message(code, (PCRE2_UCHAR *)why, sizeof(why));
        return error_set(err, "the regular expression '%.200s', at %zu: %s", pattern, at, why);
    }
    pcre2_pattern_info(test->regex, PCRE2_INFO_SIZE, &size);
    pcre2_pattern_info(test->regex, PCRE2_INFO_BACKREFMAX, &references);
    if (size > MAX_REGEX_SIZE || references)
        return error_set(err, "the regular expression '%.200s' is too complex, or refers back",
                         pattern);
    return 0;
}

static int compile_test(struct test *test, const SchedulerAttributeConstraint *constraint,
                        struct error *err)
{
    const SchedulerAttributeConstraintSelector *selector = constraint->selector;
    const SchedulerAttributeConstraintPredicate *predicate = constraint->predicate;
    int kind = (int)predicate->predicate_case;
    test->selector = selector;
    test->is_negated = kind == PREDICATE(NOT_EXISTS) || kind == PREDICATE(TEXT_NOT_EQUALS) ||
                       kind == PREDICATE(TEXT_NOT_MATCHES);
    if (!kind || !selector->selector_case ||
        (selector->selector_case == SELECTOR(SELECTOR_PSEUDOATTRIBUTE_TYPE) &&
         !selector->pseudoattribute_type))
        return error_set(err, "a constraint needs a known selector and a known predicate");
    if (kind == PREDICATE(TEXT_EQUALS) || kind == PREDICATE(TEXT_NOT_EQUALS))
        test->equal =
            test->is_negated ? predicate->text_not_equals->value : predicate->text_equals->value;
    if (kind != PREDICATE(TEXT_MATCHES) && kind != PREDICATE(TEXT_NOT_MATCHES))
        return 0;
    return compile_regex(test,
                         test->is_negated ? predicate->text_not_matches->regex
                                          : predicate->text_matches->regex,
                         err);
}

static int compile(struct constraints *constraints,
                   const SchedulerOfferConstraintsRoleConstraints *message, struct error *err)
{
    if (!message || !message->n_groups)
        return error_set(err, "there is no group of constraints");
    for (size_t i = 0; i < message->n_groups; i++) {
        size_t count = message->groups[i]->n_attribute_constraints;
        if (!count || constraints->count + count > MAX_TESTS)
            return error_set(err, "a group is empty, or there are more than %d constraints",
                             MAX_TESTS);
        for (size_t j = 0; j < count; j++) {
            ARENA_APPEND(&constraints->arena, constraints->tests, constraints->count,
                         ((struct test){ .ends_group = j + 1 == count }));
            if (compile_test(&constraints->tests[constraints->count - 1],
                             message->groups[i]->attribute_constraints[j], err) < 0)
                return -1;
        }
    }
    return 0;
}

struct constraints *constraints_compile(const SchedulerOfferConstraintsRoleConstraints *message,
                                        bool strict, struct error *err)
{
    struct constraints *constraints =
        NEW(struct constraints, .is_strict = strict, .match = pcre2_match_data_create(1, NULL),
            .limits = pcre2_match_context_create(NULL));
    pcre2_set_match_limit(constraints->limits, MATCH_LIMIT);
    constraints->message = pb_clone(message, &constraints->arena);
    if (compile(constraints, constraints->message, err) == 0)
        return constraints;
    constraints_destroy(constraints);
    return NULL;
}

void constraints_destroy(struct constraints *constraints)
{
    if (!constraints)
        return;
    for (size_t i = 0; i < constraints->count; i++)
        pcre2_code_free(constraints->tests[i].regex);
    pcre2_match_data_free(constraints->match);
    pcre2_match_context_free(constraints->limits);
    arena_free(&constraints->arena);
    free(constraints);
}

/* Matches without backtracking, as RE2 does, so that no expression can stall the master. */
static bool is_match(const struct constraints *constraints, const struct test *test,
                     const char *text)
{
    int workspace[WORKSPACE];
    if (!test->regex)
        return !test->equal || strcmp(test->equal, text) == 0;
    return pcre2_dfa_match(test->regex, (PCRE2_SPTR)text, strlen(text), 0, 0, constraints->match,
                           constraints->limits, workspace, WORKSPACE) >= 0;
}

/* A hostname is the same in any case, and with a final dot or without. */
static bool is_hostname_match(const struct constraints *constraints, const struct test *test,
                              const char *hostname)
{
    AUTO_FREE char *name = hostname_canonical(hostname);
    if (test->regex)
        return is_match(constraints, test, name) || is_match(constraints, test, hostname);
    AUTO_FREE char *wanted = test->equal ? hostname_canonical(test->equal) : NULL;
    return !wanted || text_equal(wanted, name);
}

static bool is_pseudoattribute_match(const struct constraints *constraints, const struct test *test,
                                     const AgentInfo *agent)
{
    const DomainInfoFaultDomain *domain = agent->domain ? agent->domain->fault_domain : NULL;
    int type = (int)test->selector->pseudoattribute_type;
    if (type == SELECTOR(PSEUDOATTRIBUTE_TYPE_HOSTNAME))
        return is_hostname_match(constraints, test, agent->hostname);
    if (!domain)
        return false;
    return is_match(constraints, test,
                    type == SELECTOR(PSEUDOATTRIBUTE_TYPE_REGION) ? domain->region->name
                                                                  : domain->zone->name);
}

/* An attribute may be given several times. A test matches if any of the values does, and so a
 * negated test passes only if none does. */
static bool test_passes(const struct constraints *constraints, const struct test *test,
                        const AgentInfo *agent)
{
    if (test->selector->selector_case == SELECTOR(SELECTOR_PSEUDOATTRIBUTE_TYPE))
        return is_pseudoattribute_match(constraints, test, agent) != test->is_negated;
    for (size_t i = 0; i < agent->n_attributes; i++) {
        const Attribute *attribute = agent->attributes[i];
        if (!text_equal(attribute->name, test->selector->attribute_name))
            continue;
        bool is_text_in_offers = attribute->text && !attribute->scalar;
        if (!is_text_in_offers && !constraints->is_strict && (test->equal || test->regex))
            return true;
        AUTO_BUF struct buf text = { 0 };
        attribute_format_value(attribute, &text);
        if (is_match(constraints, test, buf_text(&text)))
            return !test->is_negated;
    }
    return test->is_negated;
}

bool constraints_allow(const struct constraints *constraints, const AgentInfo *agent)
{
    bool group_passes = true;
    for (size_t i = 0; constraints && i < constraints->count; i++) {
        const struct test *test = &constraints->tests[i];
        group_passes = group_passes && test_passes(constraints, test, agent);
        if (test->ends_group && group_passes)
            return true;
        if (test->ends_group)
            group_passes = true; /* the next group starts afresh */
    }
    return !constraints;
}

const SchedulerOfferConstraintsRoleConstraints *
constraints_message(const struct constraints *constraints)
{
    return constraints->message;
}

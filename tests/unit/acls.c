/* Tests that --acls is read strictly, and which rule decides. */
#include "master/core/interface/acls.h"
#include "tests/unit/unit.h"

#define RULE(who, what) "{'principals':" who ",'roles':" what "}"
#define ROLES(rules) "'register_frameworks':[" rules "]"
#define ANY "{'type':'ANY'}"
#define NONE "{'type':'NONE'}"
#define ONLY(name) "{'values':['" name "']}"

static const char *const files[][2] = {
    { "{}", "read" },
    { "{'permissive':false," ROLES(RULE(ANY, ONLY("a/%"))) "}", "read" },
    { "", "!line 1" },
    { "[]", "!expected a JSON object" },
    { "{'permissive':'false'}", "!true or false" },
    { "{'view_tasks':[]}", "!would not enforce `view_tasks`" },
    { "{'mark_agents_gone':[]}", "!only operators may do that; remove it" },
    { "{'register_framework':[]}", "!did you mean `register_frameworks`?" },
    { "{'comment':''}", "!`comment` is unknown; remove it, or use one of: register_frameworks" },
    { "{'shutdown_frameworks':[]}", "!rename it to `teardown_frameworks`" },
    { "{'remove_quotas':[]}", "!retired the key `remove_quotas`; use `update_quotas`" },
    { "{'reserve_resources':[{'resources':" ANY "}]}", "!`resources`; rename it to `roles`" },
    { "{'create_volumes':[{'volume_types':" ANY "}]}", "!`volume_types`; rename it to `roles`" },
    { "{" ROLES("") "," ROLES("") "}", "!duplicate object key register_frameworks; keep one" },
    { "{'run_tasks':{}}", "!must be a list" },
    { "{'run_tasks':['a']}", "!must be an object with `principals` and `users`" },
    { "{'run_tasks':[" RULE(ANY, ANY) "]}", "!run_tasks[0]: the key `roles` is unknown" },
    { "{'run_tasks':[{'principal':" ANY "}]}", "!did you mean `principals`?" },
    { "{'run_tasks':[{'principals':" ANY "}]}", "!`users` is missing; add it" },
    { "{" ROLES(RULE("['a']", ANY)) "}", "!`principals` must be" },
    { "{" ROLES(RULE("{}", ANY)) "}", "!principals: it has no names" },
    { "{" ROLES(RULE("{'value':['a']}", ANY)) "}", "!did you mean `values`?" },
    { "{" ROLES(RULE("{'type':'ALL'}", ANY)) "}", "!principals: its `type` is unknown; write" },
    { "{" ROLES(RULE("{'type':1}", ANY)) "}", "!its `type` is unknown" },
    { "{" ROLES(RULE("{'type':'NONE','values':['a']}", ANY)) "}", "!`values` would be skipped" },
    { "{" ROLES(RULE("{'type':'ANY','values':[]}", ANY)) "}", "read" },
    { "{" ROLES(RULE("{'values':'a'}", ANY)) "}", "!`values` is not a list" },
    { "{" ROLES(RULE(ONLY(""), ANY)) "}", "!write a name in quotes" },
    { "{'run_tasks':[]", "!close every quote, bracket and brace" },
    { "{'run_tasks':[] 'permissive':true}", "!put a comma between items" },
    { "{'run_tasks' []}", "!put a colon" },
    { "{run_tasks:[]}", "!put each key in double quotes" },
    { "{'permissive':True}", "!true and false are in lower case" },
    { "{'permissive:\ntrue}", "!close the quote on this line" },
    { "{'a\\d':1}", "!write a backslash as" },
    { "{}}", "!remove what follows" },
    { "acls.json", "!a file as file:///PATH" },
    { "{" ROLES(RULE(ONLY("a%"), ANY)) "}", "!can only end a role" },
    { "{" ROLES(RULE(ANY, ONLY("a b"))) "}", "!with one role in each pair of quotes" },
    { "{" ROLES("{'principals':" ANY ",'roles':" ANY ",'users':" ANY "}") "}",
      "!use one of: principals, roles" },
};

TEST_ROWS(nothing_in_a_file_is_skipped, files)
{
    struct error err;
    struct acls *acls = acls_parse(with_double_quotes(files[_i][0]), &err);
    expect_outcome(files[_i][0], acls ? "read" : failure(&err), files[_i][1]);
    acls_destroy(acls);
}

#define FOR_ANN ROLES(RULE(ONLY("ann"), ONLY("a/%")) "," RULE(NONE, ONLY("a/%")))

/* The columns are the rules, the principal, its label, the role, and the result. */
static const char *const requests[][5] = {
    { FOR_ANN, "ann", NULL, "a/b", "allowed" },
    { FOR_ANN, "bob", NULL, "a/b", "!bob may not use the role a/b: register_frameworks[1]" },
    { FOR_ANN, "bob", "ann", "a/b", "!bob may not" },
    { FOR_ANN, NULL, "ann", "a/b", "!an anonymous caller may not" },
    { FOR_ANN, "bob", NULL, "a", "allowed" },
    { FOR_ANN, "bob", NULL, "ab", "allowed" },
    { "'permissive':false," FOR_ANN, "ann", NULL, "b", "!not permissive" },
    { ROLES(RULE(ONLY("ann"), NONE)), "ann", NULL, "*", "!ann may not" },
    { ROLES(RULE(ONLY("ann"), NONE)), "bob", "ann", "*", "!ann may not" },
    { ROLES(RULE(ANY, ANY) "," RULE(NONE, ANY)), "bob", NULL, "b", "allowed" },
};

TEST_ROWS(the_first_rule_that_matches_decides, requests)
{
    const char *const *row = requests[_i];
    struct error err;
    struct acls *acls =
        acls_parse(with_double_quotes(arena_printf(&scratch, "{%s}", row[0])), &err);
    REQUIRE_OK(acls, err);
    int result =
        acls_check((struct acl_subject){ .acls = acls, .principal = row[1], .label = row[2] },
                   ACL_REGISTER_FRAMEWORKS, row[3], true, &err);
    expect_outcome(row[0], result == 0 ? "allowed" : failure(&err), row[4]);
    acls_destroy(acls);
}

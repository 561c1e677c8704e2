/* Tests the rules that master, agent and clients share: names, task states and roles. */
#include "common/model/mesos_rules.h"
#include "tests/unit/unit.h"

static int check_task_id(const char *id, struct error *err)
{
    return check_id("task id", id, err);
}

static const struct {
    int (*check)(const char *name, struct error *err);
    const char *name, *want;
} names[] = {
    { check_task_id, "web.3 é:..", "" },
    { check_task_id, "", "!the task id is empty" },
    { check_task_id, "..", "!may not be '..'" },
    { check_task_id, "a/b", "!may not hold '/'" },
    { check_task_id, "a\\b", "!may not hold '\\'" },
    { check_task_id, "a\n", "!control character" },
    { check_role, "*", "" },
    { check_role, "eng/web-1", "" },
    { check_role, "a b", "!may not hold ' '" },
    { check_role, "/a", "!malformed" },
    { check_role, "a/", "!malformed" },
    { check_role, "a/*", "!malformed" },
    { check_role, "a/../b", "!malformed" },
    { check_role, "a/-b", "!malformed" },
    { check_hostname, "node_1.example-a.org", "" },
    { check_hostname, "::1", "" },
    { check_hostname, "a,b", "!may hold only" },
    { check_hostname, "é", "!may hold only" },
    { check_user_name, "CORP\\ann lee", "" },
    { check_user_name, "0:0", "!may not hold ':'" },
};

TEST_ROWS(names_are_checked, names)
{
    struct error err;
    expect_outcome(names[_i].name, names[_i].check(names[_i].name, &err) ? failure(&err) : "",
                   names[_i].want);
}

TEST(a_name_has_at_most_255_bytes)
{
    struct error err;
    REQUIRE(check_task_id(repeated("€", 85), &err) == 0);
    REQUIRE(check_task_id(repeated("é", 128), &err) < 0 && strstr(err.text, "255 bytes"));
}

static const struct {
    TaskState state;
    bool terminal, becomes_lost;
} states[] = {
    { TASK_STAGING },
    { TASK_STARTING },
    { TASK_RUNNING },
    { TASK_KILLING },
    { TASK_FINISHED, true },
    { TASK_FAILED, true },
    { TASK_KILLED, true },
    { TASK_ERROR, true },
    { TASK_LOST, true },
    { TASK_DROPPED, true, true },
    { TASK_GONE, true, true },
    { TASK_GONE_BY_OPERATOR, true, true },
    { TASK_UNREACHABLE, false, true },
    { TASK_UNKNOWN, false, true },
};

TEST_ROWS(only_a_partition_aware_framework_sees_every_state, states)
{
    TaskState state = states[_i].state;
    const FrameworkInfo *aware =
        from_json(FrameworkInfo_DESCRIPTOR,
                  "{'user':'','name':'','capabilities':{'type':'PARTITION_AWARE'}}");
    REQUIRE(task_state_is_terminal(state) == states[_i].terminal);
    REQUIRE(task_state_for(aware, state) == state);
    REQUIRE(task_state_for(MSG(FrameworkInfo), state) ==
            (states[_i].becomes_lost ? TASK_LOST : state));
}

TEST(roles_count_only_with_multi_role)
{
    FrameworkInfo *info =
        from_json(FrameworkInfo_DESCRIPTOR,
                  "{'user':'','name':'','roles':['a','b'],'capabilities':{'type':'MULTI_ROLE'}}");
    REQUIRE(roles_include(framework_roles(info), "b") &&
            !roles_include(framework_roles(info), "*"));
    info->n_capabilities = 0;
    REQUIRE(framework_roles(info).count == 1 && roles_include(framework_roles(info), "*"));
}

TEST(our_uuids_are_valid)
{
    uint8_t uuid[UUID_SIZE] = { 0 };
    struct error err;
    REQUIRE(check_uuid((ProtobufCBinaryData){ UUID_SIZE, uuid }, &err) < 0);
    rng_uuid(&SEEDED, uuid);
    REQUIRE(check_uuid((ProtobufCBinaryData){ UUID_SIZE, uuid }, &err) == 0);
    REQUIRE(check_uuid((ProtobufCBinaryData){ UUID_SIZE - 1, uuid }, &err) < 0);
}

static const char *const commands[][2] = {
    { "{'value':'a | b','arguments':['x','y']}", "a | b" },
    { "{'shell':false,'value':'/bin/ls','arguments':['ls','-l','a b','']}", "/bin/ls -l 'a b' ''" },
};

TEST_ROWS(a_command_is_summarised, commands)
{
    AUTO_FREE char *summary = command_summary(from_json(CommandInfo_DESCRIPTOR, commands[_i][0]));
    ck_assert_str_eq(summary, commands[_i][1]);
}

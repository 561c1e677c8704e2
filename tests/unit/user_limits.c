/* What one user can make the master keep is bounded, and costs the other users nothing. */
#include "tests/bench/fake_cluster.h"
#include "tests/unit/unit.h"

static struct fleet *fleet;

static void begin(void)
{
    fleet = fleet_create();
    fleet->expects_trouble = true;
}

/* The latest error since the last call must contain `part`. If that is NULL, there must have been
 * none. */
static void expect_trouble(const char *part)
{
    fleet_settle(fleet);
    if (part)
        ck_assert_msg(strstr(fleet->trouble, part), "the error is <%s>", fleet->trouble);
    else
        ck_assert_str_eq(fleet->trouble, "");
    *fleet->trouble = '\0';
}

static struct puppet *subscribe_for_years(const char *user)
{
    return fleet_subscribe(
        fleet, MSG(FrameworkInfo, .user = user, .name = user, SET(failover_timeout, 1e9)));
}

TEST(frameworks_that_wait_for_their_schedulers_are_limited_by_user)
{
    begin();
    struct puppet *last = NULL;
    for (int i = 0; i < 1000; i++) {
        last = subscribe_for_years("carol");
        puppet_tell(last, FRAME(GOODBYE, .goodbye = MSG(Empty)));
    }
    subscribe_for_years("dave");
    fleet_add_framework(fleet, "carol", "*");
    expect_trouble(NULL);
    subscribe_for_years("carol");
    expect_trouble("carol has 1000 frameworks that wait");
    puppet_resubscribe(last);
    subscribe_for_years("carol");
    expect_trouble(NULL);
    fleet_destroy(fleet);
}

TEST(roles_are_limited_by_user)
{
    begin();
    const char *deep = repeated("/r", 103);
    struct puppet *last = NULL;
    for (int i = 0; i < 100; i++)
        last = fleet_add_framework(fleet, "carol", arena_printf(&scratch, "r%d%s", i, deep));
    fleet_add_framework(fleet, "carol", "eng/web");
    fleet_add_framework(fleet, "dave", deep + 1);
    expect_trouble(NULL);
    fleet_add_framework(fleet, "carol", deep + 1);
    expect_trouble("more than 10000 roles");
    puppet_call(last, CALL(TEARDOWN));
    fleet_add_framework(fleet, "carol", deep + 1);
    expect_trouble(NULL);
    fleet_destroy(fleet);
}

static void launch(struct puppet *framework, const char *size, uint64_t tasks)
{
    AUTO_RESOURCES struct resources each = fleet_resources(size);
    puppet_call(framework, CALL(REVIVE));
    fleet_settle(fleet);
    puppet_launch(OLDEST_OFFER(framework), &each, tasks, 0);
    puppet_call(framework, CALL(SUPPRESS));
}

TEST(tiny_tasks_are_limited_by_user_and_agent)
{
    begin();
    fleet_add_agent(fleet, "cpus:4;mem:4096");
    launch(fleet_add_framework(fleet, "carol", "*"), "mem:0.001", 10000);
    launch(fleet_add_framework(fleet, "dave", "*"), "mem:0.001", 1);
    expect_trouble(NULL);
    launch(fleet_add_framework(fleet, "carol", "*"), "mem:0.001", 1);
    expect_trouble("at most 10000 tasks on one agent");
    fleet_destroy(fleet);
}

static void launch_large(struct puppet *framework, size_t bytes)
{
    puppet_call(framework, CALL(REVIVE));
    fleet_settle(fleet);
    Offer *offer = OLDEST_OFFER(framework)->message;
    AUTO_RESOURCES struct resources size = fleet_resources("cpus:1");
    struct resource_list list = resources_to_list(&size, REFINED, &scratch);
    AUTO_FREE uint8_t *data = xcalloc(bytes, 1);
    TaskInfo *task =
        MSG(TaskInfo, .name = "large", .task_id = MSG(TaskID, .value = offer->id->value),
            .agent_id = offer->agent_id, LIST(resources, list), .has_data = true,
            .data = { bytes, data }, .command = MSG(CommandInfo, .value = "work"));
    OfferOperation *operation =
        MSG(OfferOperation, SET(type, OFFER_OPERATION_TYPE_LAUNCH),
            .launch = MSG(OfferOperationLaunch, .task_infos = &task, .n_task_infos = 1));
    puppet_call(framework, CALL(ACCEPT, .accept = MSG(SchedulerCallAccept, .offer_ids = &offer->id,
                                                      .n_offer_ids = 1, .operations = &operation,
                                                      .n_operations = 1)));
    puppet_call(framework, CALL(SUPPRESS));
}

TEST(only_who_fills_an_agent_s_connection_is_refused_a_large_launch)
{
    begin();
    fleet_add_agent(fleet, "cpus:4;mem:4096");
    fleet->backlog = 1 << 20;
    launch_large(fleet_add_framework(fleet, "carol", "*"), 10 << 20);
    fleet->backlog = 200 << 20;
    launch_large(fleet_add_framework(fleet, "dave", "*"), 1 << 20);
    expect_trouble(NULL);
    launch_large(fleet_add_framework(fleet, "carol", "*"), 1 << 20);
    expect_trouble("has yet to take much");
    fleet_destroy(fleet);
}

/* Each framework blacklists a host for itself, and is torn down by its user. */
static void leave_traces(const char *user, int count)
{
    while (count--) {
        struct puppet *framework = fleet_add_framework(fleet, user, "*");
        puppet_tell(framework,
                    FRAME(BLACKLIST_ADD, .blacklist_add = MSG(BlacklistAdd, .hostname = user,
                                                              .framework_id = framework->id)));
        puppet_tell(framework,
                    FRAME(TEARDOWN, .teardown = MSG(FrameworkName, .framework_id = framework->id)));
    }
}

static const Listing *list_all(ListRequestKind kind)
{
    return fleet_ask(fleet, FRAME(LIST, .list = MSG(ListRequest, .kind = kind)))->listing;
}

TEST(one_user_cannot_push_another_out_of_the_audit_trail_or_the_blacklist_s_history)
{
    begin();
    leave_traces("dave", 1);
    leave_traces("carol", 150);
    expect_trouble(NULL);
    const Listing *listing = list_all(LIST_REQUEST_KIND_EVENTS);
    size_t of_dave = 0;
    size_t of_carol = 0;
    for (size_t i = 0; i < listing->n_events; i++) {
        if (text_equal(listing->events[i]->user, "dave"))
            of_dave++;
        if (text_equal(listing->events[i]->user, "carol"))
            of_carol++;
    }
    ck_assert_uint_eq(of_dave, 1);
    ck_assert_uint_eq(of_carol, 99);
    listing = list_all(LIST_REQUEST_KIND_BLACKLIST);
    ck_assert_uint_eq(listing->n_blacklist, 100);
    ck_assert_str_eq(listing->blacklist[0]->hostname, "dave");
    fleet_destroy(fleet);
}

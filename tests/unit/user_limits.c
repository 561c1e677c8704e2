/* What one user can make the master keep is bounded, and costs the other users nothing. */
#include "tests/bench/fake_cluster.h"
#include "tests/unit/unit.h"

static struct fake_cluster *cluster;

static void begin(void)
{
    cluster = fake_cluster_create();
    cluster->expects_errors = true;
}

/* The latest error since the last call must contain `part`. If that is NULL, there must have been
 * none. */
static void expect_error(const char *part)
{
    fake_cluster_settle(cluster);
    if (part)
        ck_assert_msg(strstr(cluster->last_error, part), "the error is <%s>", cluster->last_error);
    else
        ck_assert_str_eq(cluster->last_error, "");
    *cluster->last_error = '\0';
}

static struct fake_peer *subscribe_for_years(const char *user)
{
    return fake_cluster_subscribe(
        cluster, MSG(FrameworkInfo, .user = user, .name = user, SET(failover_timeout, 1e9)));
}

TEST(frameworks_that_wait_for_their_schedulers_are_limited_by_user)
{
    begin();
    struct fake_peer *last = NULL;
    for (int i = 0; i < 1000; i++) {
        last = subscribe_for_years("carol");
        fake_peer_send(last, FRAME(GOODBYE, .goodbye = MSG(Empty)));
    }
    subscribe_for_years("dave");
    fake_cluster_add_framework(cluster, "carol", "*");
    expect_error(NULL);
    subscribe_for_years("carol");
    expect_error("carol has 1000 frameworks that wait");
    fake_peer_resubscribe(last);
    subscribe_for_years("carol");
    expect_error(NULL);
    fake_cluster_destroy(cluster);
}

TEST(roles_are_limited_by_user)
{
    begin();
    const char *deep = repeated("/r", 103);
    struct fake_peer *last = NULL;
    for (int i = 0; i < 100; i++)
        last =
            fake_cluster_add_framework(cluster, "carol", arena_printf(&scratch, "r%d%s", i, deep));
    fake_cluster_add_framework(cluster, "carol", "eng/web");
    fake_cluster_add_framework(cluster, "dave", deep + 1);
    expect_error(NULL);
    fake_cluster_add_framework(cluster, "carol", deep + 1);
    expect_error("more than 10000 roles");
    fake_peer_call(last, CALL(TEARDOWN));
    fake_cluster_add_framework(cluster, "carol", deep + 1);
    expect_error(NULL);
    fake_cluster_destroy(cluster);
}

static void launch(struct fake_peer *framework, const char *size, uint64_t tasks)
{
    AUTO_RESOURCES struct resources each = fake_cluster_resources(size);
    fake_peer_call(framework, CALL(REVIVE));
    fake_cluster_settle(cluster);
    fake_peer_launch(OLDEST_OFFER(framework), &each, tasks, 0);
    fake_peer_call(framework, CALL(SUPPRESS));
}

TEST(tiny_tasks_are_limited_by_user_and_agent)
{
    begin();
    fake_cluster_add_agent(cluster, "cpus:4;mem:4096");
    launch(fake_cluster_add_framework(cluster, "carol", "*"), "mem:0.001", 10000);
    launch(fake_cluster_add_framework(cluster, "dave", "*"), "mem:0.001", 1);
    expect_error(NULL);
    launch(fake_cluster_add_framework(cluster, "carol", "*"), "mem:0.001", 1);
    expect_error("at most 10000 tasks on one agent");
    fake_cluster_destroy(cluster);
}

static void launch_large(struct fake_peer *framework, size_t bytes)
{
    fake_peer_call(framework, CALL(REVIVE));
    fake_cluster_settle(cluster);
    Offer *offer = OLDEST_OFFER(framework)->message;
    AUTO_RESOURCES struct resources size = fake_cluster_resources("cpus:1");
    struct resource_list list = resources_to_list(&size, REFINED, &scratch);
    AUTO_FREE uint8_t *data = xcalloc(bytes, 1);
    TaskInfo *task =
        MSG(TaskInfo, .name = "large", .task_id = MSG(TaskID, .value = offer->id->value),
            .agent_id = offer->agent_id, LIST(resources, list), .has_data = true,
            .data = { bytes, data }, .command = MSG(CommandInfo, .value = "work"));
    OfferOperation *operation =
        MSG(OfferOperation, SET(type, OFFER_OPERATION_TYPE_LAUNCH),
            .launch = MSG(OfferOperationLaunch, .task_infos = &task, .n_task_infos = 1));
    fake_peer_call(
        framework,
        CALL(ACCEPT, .accept = MSG(SchedulerCallAccept, .offer_ids = &offer->id, .n_offer_ids = 1,
                                   .operations = &operation, .n_operations = 1)));
    fake_peer_call(framework, CALL(SUPPRESS));
}

TEST(only_who_fills_an_agent_s_connection_is_refused_a_large_launch)
{
    begin();
    fake_cluster_add_agent(cluster, "cpus:4;mem:4096");
    cluster->backlog = 1 << 20;
    launch_large(fake_cluster_add_framework(cluster, "carol", "*"), 10 << 20);
    cluster->backlog = 200 << 20;
    launch_large(fake_cluster_add_framework(cluster, "dave", "*"), 1 << 20);
    expect_error(NULL);
    launch_large(fake_cluster_add_framework(cluster, "carol", "*"), 1 << 20);
    expect_error("has yet to take much");
    fake_cluster_destroy(cluster);
}

/* Each framework blacklists a host for itself, and is torn down by its user. */
static void leave_traces(const char *user, int count)
{
    while (count--) {
        struct fake_peer *framework = fake_cluster_add_framework(cluster, user, "*");
        fake_peer_send(framework,
                       FRAME(BLACKLIST_ADD, .blacklist_add = MSG(BlacklistAdd, .hostname = user,
                                                                 .framework_id = framework->id)));
        fake_peer_send(framework, FRAME(TEARDOWN, .teardown = MSG(FrameworkName,
                                                                  .framework_id = framework->id)));
    }
}

static const Listing *list_all(ListRequestKind kind)
{
    return fake_cluster_ask(cluster, FRAME(LIST, .list = MSG(ListRequest, .kind = kind)))->listing;
}

TEST(one_user_cannot_push_another_out_of_the_audit_trail_or_the_blacklist_s_history)
{
    begin();
    leave_traces("dave", 1);
    leave_traces("carol", 150);
    expect_error(NULL);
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
    fake_cluster_destroy(cluster);
}

/* Random histories, in which every offer must be the one that a slow and plain reference allocator
 * would make, and none that it would make may be missing. The reference keeps no accounts: it adds
 * everything up again for each decision. Where shares are equal, it allows either. */
#include "tests/bench/fake_cluster.h"
#include "tests/unit/unit.h"

enum { CPUS, MEM, NAMES };
enum { MOST_AGENTS = 6, MOST_FRAMEWORKS = 10, STEPS = 300, NO_LIMIT = 1 << 30 };

static const char *const names[NAMES] = { "cpus", "mem" };
static const int64_t units[NAMES] = { 1000, 256000 };
static const char *const roles[] = { "*", "a", "a/x", "a/y", "a/y/z", "b", "b/x" };

enum { ROLES = COUNT_OF(roles) };

static struct model {
    struct rng rng;
    struct fake_cluster *cluster;
    double weights[ROLES]; /* 0 for none */
    int64_t limits[ROLES][NAMES];
    struct {
        struct fake_peer *fake;
        struct resources total;
    } agents[MOST_AGENTS];
    size_t agent_count;
    struct model_framework {
        struct fake_peer *fake;
        size_t role;
        const char *path;  /* ROLE/./USER/FRAMEWORK/ */
        const char *place; /* the same, with the role in which it shares */
        bool suppressed;
    } frameworks[MOST_FRAMEWORKS];
    size_t framework_count;
    uint64_t next_offer; /* those from this serial on are not accounted yet */
} model;

/* ---- The reference */

enum tree { BY_PATH, BY_PLACE };

/* Returns what the frameworks beneath `path` hold, on one agent or, if that is NULL, on all. */
static struct resources held(enum tree tree, const char *path, const struct fake_peer *agent)
{
    struct resources sum = { 0 };
    for (size_t i = 0; i < model.framework_count; i++) {
        const struct fake_peer *framework = model.frameworks[i].fake;
        if (!text_starts_with(
                tree == BY_PATH ? model.frameworks[i].path : model.frameworks[i].place, path))
            continue;
        LIST_EACH (run, &framework->runs, struct fake_run, link) {
            if (!agent || run->agent == agent)
                resources_add(&sum, &run->resources);
        }
        LIST_EACH (offer, &framework->offers, struct fake_offer, link) {
            if (offer->serial < model.next_offer && (!agent || offer->agent == agent))
                resources_add(&sum, &offer->resources);
        }
    }
    return sum;
}

static struct resources capacity(void)
{
    struct resources sum = { 0 };
    for (size_t i = 0; i < model.agent_count; i++)
        resources_add(&sum, &model.agents[i].total);
    return sum;
}

static const char *path_of(size_t role)
{
    return arena_printf(&scratch, "%s/", roles[role]);
}

static double weighted_share(const char *path)
{
    AUTO_RESOURCES struct resources part = held(BY_PLACE, path, NULL);
    AUTO_RESOURCES struct resources whole = capacity();
    double share = 0;
    for (size_t name = 0; name < NAMES; name++)
        share = MAX(share, (double)resources_amount(&part, names[name]) /
                               (double)resources_amount(&whole, names[name]));
    for (size_t role = 0; role < ROLES; role++) {
        if (text_equal(path, path_of(role)))
            share /= MAX(model.weights[role], 1);
    }
    return share;
}

static int64_t reserved_for(const struct resources *bag, const char *role, size_t name)
{
    int64_t sum = 0;
    for (size_t i = 0; i < bag->count; i++) {
        const struct resource_kind *kind = bag->items[i].kind;
        if (text_equal(kind->name, names[name]) && text_equal(kind->role, role))
            sum += bag->items[i].milli;
    }
    return sum;
}

/* Only the role a has reservations. It consumes them whether or not they are used. */
static int64_t room_under_limit(size_t role, size_t name)
{
    AUTO_RESOURCES struct resources part = held(BY_PATH, path_of(role), NULL);
    AUTO_RESOURCES struct resources whole = capacity();
    int64_t consumed = reserved_for(&part, NULL, name) +
                       reserved_for(text_equal(roles[role], "a") ? &whole : &part, "a", name);
    if (text_equal(roles[role], "*")) {
        AUTO_RESOURCES struct resources with_invented = held(BY_PLACE, "*/", NULL);
        consumed = reserved_for(&with_invented, NULL, name);
    }
    return MAX(model.limits[role][name] - consumed, 0);
}

/* Returns everything free on the agent that the framework may use, within its limits. The result is
 * empty if that is not worth an offer. */
static struct resources expected_offer(const struct model_framework *modelled, size_t agent)
{
    AUTO_RESOURCES struct resources unused = resources_copy(&model.agents[agent].total);
    AUTO_RESOURCES struct resources taken = held(BY_PATH, "", model.agents[agent].fake);
    AUTO_BUF struct buf text = { 0 };
    resources_subtract(&unused, &taken);
    for (size_t name = 0; name < NAMES; name++) {
        int64_t reserved =
            text_starts_with(modelled->path, "a/") ? reserved_for(&unused, "a", name) : 0;
        int64_t plain = reserved_for(&unused, NULL, name);
        int64_t room = NO_LIMIT;
        for (size_t role = 0; role < ROLES; role++) {
            if (text_starts_with(modelled->path, path_of(role)) && !text_equal(roles[role], "a"))
                reserved = MIN(reserved, room_under_limit(role, name));
        }
        for (size_t role = 0; role < ROLES; role++) {
            if (text_starts_with(modelled->path, path_of(role)))
                room = MIN(room, room_under_limit(role, name) -
                                     (text_equal(roles[role], "a") ? 0 : reserved));
        }
        if (text_starts_with(modelled->place, "*/"))
            room = MIN(room, room_under_limit(0, name));
        plain = MIN(plain, room);
        if (modelled->suppressed || !(reserved + room))
            return (struct resources){ 0 };
        buf_printf(&text, "%s(a):%d;%s:%d;", names[name], (int)(reserved / 1000), names[name],
                   (int)(plain / 1000));
    }
    return fake_cluster_resources(text.data);
}

static bool could_take(const struct model_framework *modelled, size_t agent)
{
    AUTO_RESOURCES struct resources part = expected_offer(modelled, agent);
    return part.count > 0;
}

/* Two frameworks are compared where their paths part. */
static bool comes_before(const struct model_framework *a, const struct model_framework *b)
{
    size_t common = 0;
    while (a->place[common] && a->place[common] == b->place[common])
        common++;
    AUTO_FREE char *first = xstrndup(a->place, common + strcspn(a->place + common, "/") + 1);
    AUTO_FREE char *second = xstrndup(b->place, common + strcspn(b->place + common, "/") + 1);
    return weighted_share(first) < weighted_share(second) - 1e-9;
}

static bool is_configured(size_t role)
{
    return model.weights[role] > 0 || model.limits[role][CPUS] != NO_LIMIT ||
           model.limits[role][MEM] != NO_LIMIT;
}

/* In `roles`, each comes after those above it. */
static void place_frameworks(void)
{
    for (struct model_framework *modelled = model.frameworks;
         modelled < model.frameworks + model.framework_count; modelled++) {
        const char *shares_as = "*";
        for (size_t role = 0; role < ROLES; role++) {
            if (is_configured(role) && text_starts_with(modelled->path, path_of(role)))
                shares_as = roles[role];
        }
        modelled->place = arena_printf(&scratch, "%s%s", shares_as,
                                       modelled->path + strlen(roles[modelled->role]));
    }
}

/* ---- The comparison */

static void check_offer(const struct fake_offer *offer)
{
    const struct model_framework *chosen = model.frameworks;
    size_t agent = 0;
    while (chosen->fake != offer->framework)
        chosen++;
    while (model.agents[agent].fake != offer->agent)
        agent++;
    AUTO_RESOURCES struct resources expected = expected_offer(chosen, agent);
    if (!resources_equal(&expected, &offer->resources))
        ck_abort_msg("%s is offered %s, not %s", chosen->path, resources_format(&offer->resources),
                     resources_format(&expected));
    for (const struct model_framework *rival = model.frameworks;
         rival < model.frameworks + model.framework_count; rival++) {
        if (rival != chosen && comes_before(rival, chosen) && could_take(rival, agent))
            ck_abort_msg("%s is offered what %s should be", chosen->path, rival->path);
    }
}

static struct fake_offer *first_unchecked(void)
{
    struct fake_offer *first = NULL;
    LIST_EACH (offer, &model.cluster->offers, struct fake_offer, cluster_link) {
        if (offer->serial >= model.next_offer && (!first || offer->serial < first->serial))
            first = offer;
    }
    return first;
}

static void launch_some(struct fake_offer *offer)
{
    AUTO_RESOURCES struct resources size = { 0 };
    for (size_t name = 0; name < NAMES; name++) {
        uint64_t there = (uint64_t)(resources_amount(&offer->resources, names[name]) / units[name]);
        if (there)
            resources_put_scalar(&size, names[name],
                                 (int64_t)(1 + rng_below(&model.rng, MIN(there, 3))) * units[name]);
    }
    fake_peer_launch(offer, &size, 1, 0);
}

/* Every offer is used, so that no framework is ever put last for declining. */
static void check_until_quiet(void)
{
    for (fake_cluster_settle(model.cluster); model.cluster->offers.count;
         fake_cluster_settle(model.cluster)) {
        for (const struct fake_offer *offer; (offer = first_unchecked()) != NULL;) {
            check_offer(offer);
            model.next_offer = offer->serial + 1;
        }
        LIST_DRAIN (offer, &model.cluster->offers, struct fake_offer, cluster_link)
            launch_some(offer);
    }
    for (size_t i = 0; i < model.agent_count * model.framework_count; i++) {
        if (could_take(&model.frameworks[i % model.framework_count], i / model.framework_count))
            ck_abort_msg("%s is offered nothing", model.frameworks[i % model.framework_count].path);
    }
}

/* ---- The history */

static int pick(size_t count)
{
    return (int)rng_below(&model.rng, count);
}

static void add_agent(void)
{
    bool reserves = pick(3) == 0;
    int cpus = 1 + pick(8);
    const char *size = arena_printf(&scratch, "cpus:%d;mem:%d;cpus(a):%d;mem(a):%d", cpus,
                                    256 * (1 + pick(8)), reserves ? 2 : 0, reserves ? 512 : 0);
    model.agents[model.agent_count].total = fake_cluster_resources(size);
    model.agents[model.agent_count].fake = fake_cluster_add_agent(model.cluster, size);
    model.agent_count++;
}

static void add_framework(void)
{
    size_t index = (size_t)pick(ROLES);
    const char *role = roles[index];
    const char *user = arena_printf(&scratch, "user%d", pick(3));
    struct fake_peer *fake = fake_cluster_add_framework(model.cluster, user, role);
    model.frameworks[model.framework_count++] =
        (struct model_framework){ .fake = fake,
                                  .role = index,
                                  .path =
                                      arena_printf(&scratch, "%s/./%s/%s/", role, user, fake->id) };
}

static void change_role(size_t role)
{
    SetRolesSetting *setting =
        MSG(SetRolesSetting, .role = roles[role], .quota = MSG(SetRolesQuota),
            MAYBE(weight, pick(4) == 0, 1 + pick(4)));
    if (setting->has_weight)
        model.weights[role] = setting->weight;
    for (size_t name = 0; name < NAMES; name++) {
        model.limits[role][name] = pick(3) ? NO_LIMIT : pick(12) * units[name];
        if (model.limits[role][name] != NO_LIMIT)
            PB_APPEND(
                &scratch, setting->quota, limits,
                ARENA_MSG(&scratch, Resource, .name = names[name], .type = VALUE_TYPE_SCALAR,
                          .scalar = ARENA_MSG(&scratch, ValueScalar,
                                              .value = (double)model.limits[role][name] / 1000)));
    }
    SetRoles *change = MSG(SetRoles, .settings = &setting, .n_settings = 1, SET(force, true));
    REQUIRE(fake_cluster_ask(model.cluster, FRAME(SET_ROLES, .set_roles = change))->body_case ==
            FRAME_BODY_DONE);
}

static void take_step(void)
{
    struct model_framework *modelled = &model.frameworks[pick(model.framework_count)];
    int what = pick(20);
    if (what == 0 && model.agent_count < MOST_AGENTS) {
        add_agent();
    } else if (what == 1 && model.framework_count < MOST_FRAMEWORKS) {
        add_framework();
    } else if (what == 2) {
        change_role((size_t)pick(ROLES));
    } else if (what == 3) {
        modelled->suppressed = !modelled->suppressed;
        fake_peer_call(modelled->fake, modelled->suppressed ? CALL(SUPPRESS) : CALL(REVIVE));
    } else {
        for (int count = 1 + pick(3); count && modelled->fake->runs.count; count--)
            fake_peer_finish(OLDEST_RUN(modelled->fake));
    }
}

TEST_TIMES(every_offer_is_the_reference_s, 40)
{
    model = (struct model){ .rng = SEEDED, .cluster = fake_cluster_create() };
    for (size_t role = 0; role < ROLES; role++) {
        model.limits[role][CPUS] = model.limits[role][MEM] = NO_LIMIT;
    }
    for (int i = 0; i < 3; i++)
        add_framework();
    add_agent();
    for (int step = 0; step < STEPS; step++) {
        place_frameworks();
        check_until_quiet();
        take_step();
    }
    ck_assert_uint_gt(model.next_offer, 20);
    fake_cluster_destroy(model.cluster);
    for (size_t i = 0; i < model.agent_count; i++)
        resources_free(&model.agents[i].total);
}

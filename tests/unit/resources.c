/* Tests the forms of resources and attributes, and the laws of their arithmetic. */
#include "common/resources/convert.h"
#include "tests/unit/unit.h"

#define JSON(fields) "[{" fields "}]"
#define VOLUME(id, path) \
    "'disk':{'persistence':{'id':'" id "'},'volume':{'mode':'RW','container_path':'" path "'}}"
#define ONE(name) "'name':'" name "','type':'SCALAR','scalar':{'value':1}"

static struct resources bag_of(const char *text)
{
    struct resources bag = { 0 };
    struct error err;
    REQUIRE_OK(resources_parse(&bag, text, &err) == 0, err);
    return bag;
}

static const char *text_of(const struct resources *bag)
{
    AUTO_FREE char *text = resources_format(bag);
    return arena_strdup(&scratch, text);
}

static const char *const spellings[][2] = {
    { "", "" },
    { "tags:{b,a};ports:[20-29,1-9];mem(web):1024;cpus:8",
      "cpus:8;ports:[1-9,20-29];mem(web):1024;tags:{a,b}" },
    { " cpus : 1 ;\n ports : [ 1 - 2 , 3 - 4 , 9 ] ;", "cpus:1;ports:[1-4,9-9]" },
    { "cpus:0.1;cpus(*):0.2", "cpus:0.3" },
    { "cpus:1.2346", "cpus:1.235" },
    { "cpus:0;ports:[];tags:{}", "" },
    { "mem:4G;disk:512KB", "mem:4096;disk:0.5" },
    { "ids:[0-18446744073709551615]", "ids:[0-18446744073709551615]" },
    { "# was cpus:4;mem:8\ncpus:2", "cpus:2" },
    { JSON(ONE("cpus") ",'role':'web'"), "cpus(web):1" },
    { JSON(ONE("cpus") ",'reservations':[{'type':'STATIC','role':'a/b'}]"), "cpus(a/b):1" },

    { "cpus", "!resource 'cpus': expected name:value" },
    { "cpus:1,mem:2", "!not a number" },
    { ":1", "!the name is empty" },
    { "cpus:", "!not a number" },
    { "color:red", "!not a number" },
    { "cpus:-1", "!not a number" },
    { "cpus:0.0004", "!too small" },
    { "cpus:1e12", "!too large" },
    { "gpus:0.5", "!GPUs come whole" },
    { "cpus:[1-2]", "!must be a number" },
    { "ports:[2-1]", "!reversed" },
    { "ports:[1-5,5-9]", "!both hold 5" },
    { "ports:[1-2", "!not a list of ranges" },
    { "ports:[1--2]", "!not a list of ranges" },
    { "ports:[1-18446744073709551616]", "!not a list of ranges" },
    { "tags:{a,a}", "!twice" },
    { "tags:{a", "!not a set" },
    { "cpus(web:1", "!expected name(role):value" },
    { "cpus():1", "!the role is empty" },
    { "cpus(-a):1", "!malformed" },
    { "[{", "!not valid JSON" },
    { JSON("'name':'x'"), "!resources[0].type is required" },
    { JSON("'name':'x','type':'SCALAR','scalar':{'value':-1}"), "!negative" },
    { JSON("'name':'x','type':'SCALAR','scalar':{'value':'NaN'}"), "!negative or too large" },
    { JSON("'name':'x','type':'RANGES','scalar':{'value':1}"), "!does not match its type" },
    { JSON(ONE("x") ",'set':{}"), "!does not match its type" },
    { JSON("'name':'x','type':'TEXT'"), "!never text" },
    { JSON(ONE("cpus") ",'disk':{}"), "!only 'disk' may have disk info" },
    { JSON(ONE("disk") ",'shared':{}"), "!only a persistent volume" },
    { JSON(ONE("cpus") ",'reservations':[{'type':'STATIC','role':'*'}]"), "!other than '*'" },
    { JSON(ONE("cpus") ",'role':'a','reservations':[{'type':'STATIC','role':'b'}]"), "!disagree" },
    { JSON(ONE("cpus") ",'role':'a','reservation':{}"), "cpus(a, dynamic):1" },
    { JSON(ONE("cpus") ",'revocable':{}"), "!revocable resources" },
    { JSON(ONE("disk") ",'disk':{'source':{'type':'MOUNT'}}"), "!needs an absolute `root`" },
    { JSON(ONE("disk") ",'disk':{'source':{'type':'RAW'}}"), "!other than PATH and MOUNT" },
    { JSON(ONE("disk") ",'disk':{'source':{'type':'PATH','path':{'root':'/d'}}}"),
      "disk[PATH /d]:1" },
    { JSON(ONE("disk") ",'disk':{'source':{'type':'PATH','path':{'root':'/d/..'}}}"), "!absolute" },
    { JSON(ONE(
          "cpus") ",'reservations':[{'type':'STATIC','role':'a'},{'type':'DYNAMIC','role':'b'}]"),
      "!cannot refine" },
    { JSON(ONE("disk") ",'role':'a'," VOLUME("v", "data")), "disk(a)[volume v]:1" },
    { JSON(ONE("disk") "," VOLUME("v", "data")), "!needs reserved disk" },
    { JSON(ONE("disk") ",'role':'a'," VOLUME("..", "data")), "!volume id" },
    { JSON(ONE("disk") ",'role':'a'," VOLUME("a/b", "data")), "!volume id" },
    { JSON(ONE("disk") ",'role':'a'," VOLUME("v", "a/../../b")), "!container_path" },

    /* The text form, in which bags are stored, would lose or change these. */
    { JSON(ONE("a;b")), "!the name" },
    { JSON(ONE("#a")), "!the name" },
    { JSON(ONE("a\\u00a0b")), "!the name" },
    { JSON(ONE("a") ",'role':'a\\u00a0b'"), "!the role" },
    { JSON("'name':'x','type':'SET','set':{'item':['a,b']}"), "!the set item" },
    { JSON("'name':'x','type':'SET','set':{'item':['\\u00a0']}"), "!the set item" },
};

TEST_ROWS(resources_are_read_as_mesos_spells_them, spellings)
{
    AUTO_RESOURCES struct resources bag = { 0 };
    struct error err;
    bool read = resources_parse(&bag, with_double_quotes(spellings[_i][0]), &err) == 0;
    expect_outcome(spellings[_i][0], read ? text_of(&bag) : failure(&err), spellings[_i][1]);
}

TEST(the_default_role_is_for_entries_without_one)
{
    AUTO_RESOURCES struct resources bag = { 0 };
    struct resource_list list = { 0 };
    struct error err;
    REQUIRE_OK(resource_list_parse(&list, "cpus:1;mem(*):2;gpus:0", "web", &scratch, &err) == 0,
               err);
    REQUIRE_OK(resources_from_list(&bag, list, &err) == 0, err);
    REQUIRE(list.count == 3);
    ck_assert_str_eq(text_of(&bag), "mem:2;cpus(web):1");
}

static const struct {
    struct resource_format format;
    const char *want;
} formats[] = {
    { { 0 }, "{" ONE("cpus") ",'role':'web'}" },
    { { true }, "{" ONE("cpus") ",'reservations':[{'role':'web','type':'STATIC'}]}" },
    { { false, "web/a" }, "{" ONE("cpus") ",'role':'web','allocation_info':{'role':'web/a'}}" },
};

TEST_ROWS(each_reader_gets_its_own_format, formats)
{
    AUTO_RESOURCES struct resources bag = bag_of("cpus(web):1");
    struct resource_list list = resources_to_list(&bag, formats[_i].format, &scratch);
    REQUIRE(list.count == 1);
    REQUIRE(same_message(list.items[0], from_json(Resource_DESCRIPTOR, formats[_i].want)));
}

static struct resources random_bag(struct rng *rng)
{
    static const char *const roles[] = { "*", "a", "a/b" };
    AUTO_BUF struct buf text = { 0 };
    for (uint64_t count = rng_below(rng, 7); count; count--) {
        const char *role = roles[rng_below(rng, COUNT_OF(roles))];
        int n = (int)rng_below(rng, 20);
        uint64_t kind = rng_below(rng, 4);
        if (kind < 2)
            buf_printf(&text, "%s(%s):%d.%03d;", kind ? "cpus" : "fpgas", role, n, n * 37);
        else if (kind == 2)
            buf_printf(&text, "ports(%s):[%d-%d];", role, n, n + n % 5);
        else
            buf_printf(&text, "tags(%s):{t%d,u%d};", role, n, n % 3);
    }
    return bag_of(buf_text(&text));
}

TEST_SEEDS(arithmetic_obeys_its_laws)
{
    struct rng rng = SEEDED;
    for (int step = 0; step < 500; step++) {
        AUTO_RESOURCES struct resources a = random_bag(&rng);
        AUTO_RESOURCES struct resources b = random_bag(&rng);
        AUTO_RESOURCES struct resources sum = resources_copy(&a);
        AUTO_RESOURCES struct resources swapped = resources_copy(&b);
        resources_add(&sum, &b);
        resources_add(&swapped, &a);
        REQUIRE(text_equal(text_of(&sum), text_of(&swapped)));
        REQUIRE(resources_contain(&sum, &a) && resources_contain(&sum, &b));
        REQUIRE(resources_amount(&sum, "cpus") ==
                resources_amount(&a, "cpus") + resources_amount(&b, "cpus"));
        resources_subtract(&sum, &b);
        REQUIRE(resources_contain(&a, &sum));
        resources_add(&sum, &b);
        REQUIRE(resources_equal(&sum, &swapped));
        bool contained = resources_contain(&a, &b);
        resources_subtract(&b, &a);
        REQUIRE(contained == (b.count == 0));
    }
}

TEST_SEEDS(a_bag_survives_text_and_both_message_formats)
{
    struct rng rng = SEEDED;
    for (int step = 0; step < 500; step++) {
        AUTO_RESOURCES struct resources bag = random_bag(&rng);
        AUTO_RESOURCES struct resources from_text = bag_of(text_of(&bag));
        REQUIRE(resources_equal(&bag, &from_text));
        struct resource_list list =
            resources_to_list(&bag, (struct resource_format){ step % 2 == 1, "a" }, &scratch);
        const Request *sent = pb_clone(MSG(Request, LIST(resources, list)), &scratch);
        AUTO_RESOURCES struct resources received = { 0 };
        struct error err;
        REQUIRE_OK(resources_from_list(&received, RESOURCES_OF(sent, resources), &err) == 0, err);
        REQUIRE(resources_equal(&bag, &received));
    }
}

static const struct {
    const char *bag, *wanted, *taken, *left;
} takings[] = {
    { "cpus:4;mem:8", "cpus:1.5", "cpus:1.5", "cpus:2.5;mem:8" },
    { "cpus:4;cpus(a):1", "cpus:2", "cpus:1;cpus(a):1", "cpus:3" },
    { "fpgas:4;fpgas(a):2", "fpgas:1", "fpgas(a):1", "fpgas:4;fpgas(a):1" },
    { "ports:[1-2,5-9]", "ports:3", "ports:[1-2,5-5]", "ports:[6-9]" },
    { "tags:{a,b,c}", "tags:2", "tags:{a,b}", "tags:{c}" },
    { "cpus:4;mem:8", "cpus:1;mem:9", "", "cpus:4;mem:8" },
    { "cpus:4", "gpus:1", "", "cpus:4" },
};

TEST_ROWS(taking_is_all_or_nothing_and_reserved_first, takings)
{
    AUTO_RESOURCES struct resources bag = bag_of(takings[_i].bag);
    AUTO_RESOURCES struct resources wanted = bag_of(takings[_i].wanted);
    AUTO_RESOURCES struct resources taken = { 0 };
    REQUIRE(resources_take(&bag, &wanted, 1, &taken) == text_is_set(takings[_i].taken));
    ck_assert_str_eq(text_of(&taken), takings[_i].taken);
    ck_assert_str_eq(text_of(&bag), takings[_i].left);
}

TEST(reservations_matter_except_by_name)
{
    AUTO_RESOURCES struct resources bag = bag_of("cpus:1;cpus(a):2;mem(ab):4096");
    AUTO_RESOURCES struct resources two = bag_of("cpus:2");
    AUTO_RESOURCES struct resources usable = resources_usable_by(&bag, "a/b");
    ck_assert_str_eq(text_of(&usable), "cpus:1;cpus(a):2");
    REQUIRE(!resources_contain(&bag, &two) && resources_cover(&bag, &two));
    resources_subtract_by_name(&bag, &two);
    AUTO_FREE char *described = resources_describe(&bag);
    ck_assert_str_eq(described, "1 cpus(a), 4G mem(ab)");
}

static const struct {
    const char *text, *want;
    ValueType type; /* of the first */
} attributes[] = {
    { "rack:01", "rack:1", VALUE_TYPE_SCALAR },
    { "floor:-1.5", "floor:-1.5", VALUE_TYPE_SCALAR },
    { "slots:[1-4]", "slots:[1-4]", VALUE_TYPE_RANGES },
    { "os:Debian 12", "os:Debian12", VALUE_TYPE_TEXT },
    { "url:http://a:1", "url:http://a:1", VALUE_TYPE_TEXT },
    { "rack:1a\nrack:b;", "rack:1a;rack:b", VALUE_TYPE_TEXT },
    { "# was rack:a;zone:b\nrack:c", "rack:c", VALUE_TYPE_TEXT },
    { "tags:{a}", "!cannot be a set" },
    { "rack:", "!attribute 'rack': the value is empty" },
    { "rack=a", "!expected name:value" },
    { ":a", "!expected name:value" },
    { "slots:[4-1]", "!reversed" },
};

TEST_ROWS(attributes_are_read_as_mesos_spells_them, attributes)
{
    struct attribute_list list = { 0 };
    struct error err;
    bool read = attributes_parse(&list, attributes[_i].text, &scratch, &err) == 0;
    AUTO_FREE char *text = attributes_format(list);
    expect_outcome(attributes[_i].text, read ? text : failure(&err), attributes[_i].want);
    REQUIRE(!read || (list.count && list.items[0]->type == attributes[_i].type));
}

/* A replica's phases, driven by a puller with scripted replies and no server. */
#include "client/definition.h"
#include "replicate/puller.h"
#include "support/test.h"

#define ID "00112233-4455-4677-8899-aabbccddeeff"

static struct puller puller;
static struct control_loop loop;

PRINTF_LIKE(1, 2) static void ignore_line(const char *format, ...)
{
}

static enum replica_phase phase(void)
{
    const struct replica *replica = sorted_map_find(&puller.replicas, ID);

    assert_non_null(replica);
    return replica->phase;
}

static void update(void)
{
    loop.now = clock_now_ns();
    loop.busy_since = 0;
    puller_update(&puller, &loop);
    destinations_update(&loop);
}

/* A generation of 0 leaves the flow out of the listing. */
static void list(uint64_t generation)
{
    struct flow_summary summary = {.id = ID,
                                   .generation = generation,
                                   .label = "Camera",
                                   .group = "A:B",
                                   .state = STATE_LIVE,
                                   .reason = ""};
    struct subscription_reply reply = {
        .trouble = "", .revision = puller.revision + 1, .flows = {&summary, generation != 0}};

    puller_take_reply(&puller, &reply, clock_now_ns(), NULL, &loop);
}

static void describe(uint64_t generation, const struct hop *origin)
{
    json_t *definition =
        definition_from_params(&(struct flow_params){.kind = MXL_DATA_FORMAT_DATA});
    struct flow_description description = {.id = ID, .generation = generation};
    struct subscription_reply reply = {
        .trouble = "", .revision = puller.revision, .descriptions = {&description, 1}};

    json_object_set_new(definition, "id", json_string(ID));
    definition_supply_group_hint(definition, "A");
    description.definition = json_dumps(definition, 0);
    assert_true(path_vector_append(&description.via, origin));
    puller_take_reply(&puller, &reply, clock_now_ns(), NULL, &loop);
    flow_description_free(&description);
    json_decref(definition);
}

/* `link_generation` is 0 if the request should have no link. */
static void assert_requests(size_t descriptions, uint64_t link_generation)
{
    struct subscription_request request;

    puller_make_request(&puller, &request);
    assert_int_equal(request.describe.count, descriptions);
    assert_int_equal(request.links.count ? request.links.items[0].generation : 0, link_generation);
    subscription_request_free(&request);
}

static void test_a_replica_follows_its_flow_through_each_phase(void **state)
{
    static const struct transport loopback = {
        .provider = "tcp", .node = "127.0.0.1", .no_sdk_protocol = true};
    static const struct hop origin = {"origin", "studio:/a"};
    const char *domain = test_folder();
    struct selection selection = {0};

    loop = (struct control_loop){
        .workers = workers_start(&(struct workers_config){.count = 1}, ignore_line),
        .log = ignore_line};
    assert_non_null(loop.workers);
    assert_true(selection_add(&selection.ids, ID));
    assert_true(
        puller_open(&puller, "scripted", "", domain, &loopback, CONCEAL_NOTHING, &selection));
    update();
    assert_int_equal(phase(), REPLICA_ABSENT);

    list(1);
    describe(9, &origin);
    assert_int_equal(phase(), REPLICA_DESCRIBING);
    assert_requests(1, 0);
    describe(1, &origin);
    assert_int_equal(phase(), REPLICA_STARTING);
    do
        update();
    while (((struct replica *)sorted_map_find(&puller.replicas, ID))->mirrored->maker);
    assert_int_equal(phase(), REPLICA_RECEIVING);
    assert_requests(0, 1);

    /* Until the mirror has been checked against a new generation, its link names the old one. */
    list(2);
    assert_requests(1, 1);
    describe(2, &origin);
    assert_requests(0, 1);
    update();
    assert_requests(0, 2);

    list(0);
    assert_int_equal(phase(), REPLICA_REMOVING);
    assert_true(domain_has_flow(domain, ID));
    update();
    assert_int_equal(phase(), REPLICA_ABSENT);
    assert_false(domain_has_flow(domain, ID));

    /* A flow that has been through this domain gets no mirror, and is tried again later. */
    list(3);
    describe(3, &puller_domain(&puller)->hop);
    update();
    assert_int_equal(phase(), REPLICA_STARTING);
    assert_false(domain_has_flow(domain, ID));

    puller_close(&puller);
    selection_free(&selection);
    workers_stop(loop.workers);
}

TEST_MAIN(cmocka_unit_test(test_a_replica_follows_its_flow_through_each_phase))

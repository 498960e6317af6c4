/* How the Fabrics API answers wrong arguments and states, names providers and lists interfaces. */
#include "fabrics/fixture.h"

#include <jansson.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

#include "link/net.h"

static void test_null_is_an_invalid_argument(void **state)
{
    struct side *side = target_open((struct format){V210}, "tcp", "");
    mxlFabricsInterfaceList *list;
    mxlFabricsTargetInfo info;
    mxlFabricsProvider provider;
    weft_link_status status;
    uint64_t index;
    size_t size;
    int fd;

    assert_ok(side_try_dial(side, "tcp", ""));
    const mxlStatus results[] = {
        mxlFabricsCreateInstance(NULL, NULL, &(mxlFabricsInstance){0}),
        mxlFabricsCreateInstance(side->instance, NULL, NULL),
        mxlFabricsDestroyInstance(NULL),
        mxlFabricsGetInterfaces(NULL, NULL, &list),
        mxlFabricsGetInterfaces(side->fabrics, NULL, NULL),
        mxlFabricsCreateTarget(NULL, &(mxlFabricsTarget){0}),
        mxlFabricsCreateTarget(side->fabrics, NULL),
        mxlFabricsDestroyTarget(side->fabrics, NULL),
        mxlFabricsTargetSetup(side->target, NULL, NULL, &info),
        mxlFabricsTargetReadGrain(NULL, 0, &index),
        mxlFabricsTargetReadGrainNonBlocking(side->target, NULL),
        mxlFabricsTargetReadSamples(side->target, 0, &index, NULL),
        mxlFabricsTargetReadSamplesNonBlocking(side->target, NULL, &size),
        mxlFabricsCreateInitiator(side->fabrics, NULL),
        mxlFabricsDestroyInitiator(NULL, side->initiator),
        mxlFabricsInitiatorSetup(side->initiator, NULL, NULL),
        mxlFabricsInitiatorAddTarget(side->initiator, NULL),
        mxlFabricsInitiatorRemoveTarget(NULL, side->info),
        mxlFabricsInitiatorTransferGrain(NULL, 0, 0, 0),
        mxlFabricsInitiatorTransferSamples(NULL, 0, 1),
        mxlFabricsInitiatorMakeProgressNonBlocking(NULL),
        mxlFabricsInitiatorMakeProgressBlocking(NULL, 0),
        mxlFabricsProviderFromString(NULL, &provider),
        mxlFabricsProviderToString(MXL_FABRICS_PROVIDER_TCP, NULL, NULL),
        mxlFabricsTargetInfoToString(NULL, NULL, &size),
        mxlFabricsTargetInfoFromString(NULL, &info),
        mxlFabricsFreeTargetInfo(NULL),
        weft_target_status(side->target, NULL, 0),
        weft_initiator_status(side->initiator, NULL, &status, sizeof status),
        weft_target_prepare_wait(side->target, &fd, NULL),
        weft_initiator_prepare_wait(side->initiator, NULL, &fd),
    };

    for (size_t i = 0; i < COUNT_OF(results); i++)
        if (results[i] != MXL_ERR_INVALID_ARG)
            fail_msg("call %zu gave %d", i, results[i]);
}

static void test_calls_in_the_wrong_state_say_so(void **state)
{
    struct side *video = side_open((struct format){V210}),
                *audio = target_open((struct format){AUDIO}, "tcp", "");
    uint64_t index;

    assert_ok(mxlFabricsCreateTarget(video->fabrics, &video->target));
    assert_ok(mxlFabricsCreateInitiator(video->fabrics, &video->initiator));
    assert_status(mxlFabricsTargetReadGrainNonBlocking(video->target, &index),
                  MXL_ERR_INVALID_STATE);
    assert_status(progress(video), MXL_ERR_INVALID_STATE);
    assert_status(mxlFabricsDestroyTarget(audio->fabrics, video->target), MXL_ERR_INVALID_ARG);
    assert_status(mxlFabricsTargetReadGrainNonBlocking(audio->target, &index),
                  MXL_ERR_INVALID_STATE);
    assert_contains(weft_last_error(), "samples, not grains");

    assert_ok(side_try_dial(video, "tcp", ""));
    assert_status(mxlFabricsInitiatorTransferSamples(video->initiator, 48, 48),
                  MXL_ERR_INVALID_STATE);
    assert_status(mxlFabricsInitiatorRemoveTarget(video->initiator, audio->info),
                  MXL_ERR_NOT_FOUND);
    assert_ok(mxlFabricsInitiatorAddTarget(video->initiator, audio->info));
    assert_status(mxlFabricsInitiatorAddTarget(video->initiator, audio->info), MXL_ERR_EXISTS);
    assert_ok(mxlFabricsInitiatorRemoveTarget(video->initiator, audio->info));
    assert_ok(progress(video));
}

static void test_transfers_outside_the_flow_are_refused(void **state)
{
    struct side *video = source_open((struct format){V210}, "tcp", "");
    struct side *audio = source_open((struct format){AUDIO}, "tcp", "");
    const size_t most = audio->config.continuous.bufferLength / 2;

    assert_ok(mxlFabricsInitiatorTransferGrain(video->initiator, FIRST, 20, 20));
    assert_status(mxlFabricsInitiatorTransferGrain(video->initiator, FIRST, 0, 21),
                  MXL_ERR_INVALID_ARG);
    assert_status(mxlFabricsInitiatorTransferGrain(video->initiator, FIRST, 5, 4),
                  MXL_ERR_INVALID_ARG);
    assert_status(mxlFabricsInitiatorTransferGrain(video->initiator, UINT64_MAX, 0, 1),
                  MXL_ERR_INVALID_ARG);
    assert_ok(mxlFabricsInitiatorTransferSamples(audio->initiator, FIRST, most));
    assert_status(mxlFabricsInitiatorTransferSamples(audio->initiator, FIRST, most + 1),
                  MXL_ERR_INVALID_ARG);
    assert_status(mxlFabricsInitiatorTransferSamples(audio->initiator, FIRST, 0),
                  MXL_ERR_INVALID_ARG);
}

static void test_a_set_up_that_cannot_work_names_the_cause(void **state)
{
    static const struct {
        const char *provider, *node, *service, *options;
        mxlStatus status;
        const char *cause;
    } cases[] = {
        {"nonesuch", "127.0.0.1", NULL, "", MXL_ERR_NO_FABRIC, "no provider 'nonesuch'"},
        {"tcp", "nowhere", NULL, "", MXL_ERR_NO_FABRIC, "no interface 'nowhere'"},
        {"tcp", "127.0.0.1", "65536", "", MXL_ERR_INVALID_ARG, "no port"},
        {"tcp", "127.0.0.1", NULL, "\"cqDepth\":0", MXL_ERR_INVALID_ARG, "cqDepth"},
        {"tcp", "127.0.0.1", NULL, "\"cqDepth\":\"big\"", MXL_ERR_INVALID_ARG, "cqDepth"},
        {"tcp", "127.0.0.1", NULL, "\"sdkProtocol\":0", MXL_ERR_INVALID_ARG, "true or false"},
        {"tcp", "127.0.0.1", NULL, "oops", MXL_ERR_INVALID_ARG, "not JSON"},
    };
    struct side *side = side_open((struct format){V210});

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        side->node = cases[i].node;
        side->service = cases[i].service;
        assert_status(side_try_listen(side, cases[i].provider, cases[i].options), cases[i].status);
        assert_contains(weft_last_error(), cases[i].cause);
        if (!cases[i].service)
            assert_status(side_try_dial(side, cases[i].provider, cases[i].options),
                          cases[i].status);
    }
    assert_ok(side_try_listen(side, "tcp", "\"cqDepth\":64,\"unknown\":1"));
    assert_status(mxlFabricsInitiatorSetup(
                      side->initiator, &(mxlFabricsInitiatorConfig){.reader = side->reader}, NULL),
                  MXL_ERR_INVALID_ARG);
    assert_contains(weft_last_error(), "neither REMOTE_WRITE nor SEND_RECEIVE");
}

static void test_a_port_in_use_is_named(void **state)
{
    struct side *side = side_open((struct format){V210});
    struct net_address address;
    char port[8], option[32];

    assert_true(net_resolve("127.0.0.1", 0, false, &address));
    const int taken = net_listen(&address);
    net_local_address(taken, &address);
    snprintf(port, sizeof port, "%u", net_port(&address));
    snprintf(option, sizeof option, "\"controlPort\":%s", port);

    assert_status(side_try_listen(side, "tcp", option), MXL_ERR_NO_FABRIC);
    assert_contains(weft_last_error(), port);
    side->service = port;
    assert_status(side_try_listen(side, "tcp", ""), MXL_ERR_NO_FABRIC);
    assert_contains(weft_last_error(), "Address already in use");
    close(taken);
}

static void test_provider_names_go_both_ways(void **state)
{
    static const char *const names[] = {"any", "tcp", "verbs", "efa", "shm"};
    mxlFabricsProvider provider;
    char text[8];
    size_t size;

    for (size_t i = 0; i < COUNT_OF(names); i++) {
        assert_ok(mxlFabricsProviderFromString(names[i], &provider));
        assert_int_equal(provider, i);
        assert_ok(mxlFabricsProviderToString(provider, NULL, &size));
        assert_int_equal(size, strlen(names[i]) + 1);
        assert_ok(mxlFabricsProviderToString(provider, text, &size));
        assert_string_equal(text, names[i]);
        size--;
        assert_status(mxlFabricsProviderToString(provider, text, &size), MXL_ERR_STRLEN);
    }
    assert_status(mxlFabricsProviderFromString("cxi", &provider), MXL_ERR_INVALID_ARG);
    assert_status(mxlFabricsProviderToString(5, NULL, &size), MXL_ERR_INVALID_ARG);
}

static void test_listed_interfaces_can_be_set_up(void **state)
{
    struct side *side = target_open((struct format){DATA}, "tcp", "");
    const mxlFabricsInterfaceConfig queries[] = {
        {.address.node = "127.0.0.1", .provider = MXL_FABRICS_PROVIDER_TCP},
        {.provider = MXL_FABRICS_PROVIDER_SHM}};
    mxlFabricsInterfaceList *list;
    mxlFabricsTargetInfo info;

    for (size_t i = 0; i < COUNT_OF(queries); i++) {
        assert_ok(mxlFabricsGetInterfaces(side->fabrics, &queries[i], &list));
        assert_non_null(list);
        assert_null(list->next);
        assert_int_equal(list->interface.provider, queries[i].provider);
        assert_int_equal(list->interface.caps.flags, 7);
        assert_true(list->interface.caps.maxMessageSize > 0);

        json_t *attributes = json_loads(list->interface.attr, 0, NULL);
        assert_string_equal(json_string_value(json_object_get(attributes, "ep_type")),
                            i ? "FI_EP_RDM" : "FI_EP_MSG");
        json_decref(attributes);
        assert_ok(mxlFabricsTargetSetup(side->target,
                                        &(mxlFabricsTargetConfig){0, list->interface, side->writer},
                                        NULL, &info));
        assert_ok(mxlFabricsFreeTargetInfo(info));
        assert_ok(mxlFabricsFreeInterfaceList(list));
    }
    assert_ok(mxlFabricsGetInterfaces(side->fabrics,
                                      &(mxlFabricsInterfaceConfig){.address.node = "none"}, &list));
    assert_null(list);
}

static void test_a_status_fits_the_size_that_the_caller_knows(void **state)
{
    struct side *side = target_open((struct format){DATA}, "tcp", "");
    weft_link_status status = {.path = WEFT_PATH_SDK, .state = WEFT_LINK_REFUSED};

    assert_ok(weft_target_status(side->target, &status, sizeof status.state));
    assert_string_equal(weft_link_state_name(status.state), "listening");
    assert_string_equal(weft_link_path_name(status.path), "SDK protocol");
}

TEST_MAIN(cmocka_unit_test(test_null_is_an_invalid_argument),
          cmocka_unit_test(test_calls_in_the_wrong_state_say_so),
          cmocka_unit_test(test_transfers_outside_the_flow_are_refused),
          cmocka_unit_test(test_a_set_up_that_cannot_work_names_the_cause),
          cmocka_unit_test(test_a_port_in_use_is_named),
          cmocka_unit_test(test_provider_names_go_both_ways),
          cmocka_unit_test(test_listed_interfaces_can_be_set_up),
          cmocka_unit_test(test_a_status_fits_the_size_that_the_caller_knows))

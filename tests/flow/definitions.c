/* Flow definitions, and the options of writers and domains. */
#include <stdio.h>
#include <sys/resource.h>

#include "checks.h"

#define HINT "urn:x-nmos:tag:grouphint/v1.0"
#define HISTORY "\"urn:x-mxl:option:history_duration/v1.0\""

static mxlFlowConfigInfo config_in(const char *domain, const char *definition)
{
    struct test_flow flow = test_flow_open(domain, definition);
    mxlFlowConfigInfo read;

    assert_ok(mxlFlowReaderGetConfigInfo(flow.reader, &read));
    assert_memory_equal(&read, &flow.config, sizeof read);
    test_flow_close(&flow);
    return read;
}

static mxlFlowConfigInfo config_with(const char *definition, const char *key, const char *value)
{
    return config_in(NULL, test_def_with(definition, key, value));
}

static const char *interlaced(unsigned height)
{
    return test_def_with(
        test_def_with(test_video_def(96, height), "interlace_mode", "\"interlaced_tff\""),
        "grain_rate", "{\"numerator\": 30000, \"denominator\": 1001}");
}

static void test_lines_are_padded(void **state)
{
    const uint32_t cases[][3] = {{2, 128, 4},        {48, 128, 64},      {49, 256, 68},
                                 {1280, 3456, 1708}, {1920, 5120, 2560}, {8192, 21888, 10924}};

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *fill = test_video_def(cases[i][0], 2);
        const uint32_t plain[4] = {cases[i][1]}, keyed[4] = {cases[i][1], cases[i][2]};
        const mxlFlowConfigInfo v210 = config_in(NULL, fill);
        const mxlFlowConfigInfo v210a = config_with(fill, "media_type", "\"video/v210a\"");

        assert_memory_equal(v210.discrete.sliceSizes, plain, sizeof plain);
        assert_memory_equal(v210a.discrete.sliceSizes, keyed, sizeof keyed);
    }
}

static void test_interlaced_video_has_a_grain_a_field(void **state)
{
    struct test_flow flow = test_flow_open(NULL, interlaced(1080));
    mxlGrainInfo grain;

    assert_int_equal(flow.config.common.grainRate.numerator, 60000);
    assert_int_equal(flow.config.common.grainRate.denominator, 1001);
    assert_int_equal(flow.config.discrete.grainCount, 11);
    assert_ok(mxlFlowWriterGetGrainInfo(flow.writer, 0, &grain));
    assert_int_equal(grain.totalSlices, 540);
    assert_int_equal(grain.grainSize, 540 * 256);
    test_flow_close(&flow);
}

static void test_what_is_left_out_has_a_default(void **state)
{
    const mxlRational rate =
        config_with(SMALL_VIDEO, "grain_rate", "{\"numerator\": 1e5, \"denominator\": 2000.0}")
            .common.grainRate;

    assert_int_equal(rate.numerator, 50);
    assert_int_equal(rate.denominator, 1);
    assert_int_equal(config_with(test_audio_def(8), "channel_count", NULL).continuous.channelCount,
                     1);
    assert_int_equal(config_with(test_audio_def(8), "media_type", NULL).common.format,
                     MXL_DATA_FORMAT_AUDIO);
}

static void test_doubles_take_eight_bytes(void **state)
{
    struct test_flow flow =
        test_flow_open(NULL, test_def_with(test_audio_def(2), "bit_depth", "64"));
    mxlMutableWrappedMultiBufferSlice window;

    assert_ok(mxlFlowWriterOpenSamples(flow.writer, 100, 100, &window));
    assert_int_equal(window.base.fragments[0].size, 800);
    assert_int_equal(window.stride, SAMPLES * 8);
    test_flow_close(&flow);
}

static void test_slow_flows_work(void **state)
{
    const char *rates[] = {"{\"numerator\": 1}", "{\"numerator\": 4}",
                           "{\"numerator\": 1, \"denominator\": 3600}"};

    for (size_t i = 0; i < COUNT_OF(rates); i++) {
        struct test_flow video =
            test_flow_open(NULL, test_def_with(SMALL_VIDEO, "grain_rate", rates[i]));
        struct test_flow audio =
            test_flow_open(NULL, test_def_with(test_audio_def(1), "sample_rate", rates[i]));

        assert_int_equal(video.config.discrete.grainCount, 2);
        write_grains(video.writer, 5, 9);
        expect_good(video.reader, 8);
        test_write_samples(audio.writer, 5, 1);
        test_expect_samples(audio.reader, 5, 1);
        test_flow_close(&video);
        test_flow_close(&audio);
    }
}

static void test_definition_is_taken_as_people_save_it(void **state)
{
    const char *saved =
        "\xef\xbb\xbf{\r\n\"id\": \"00112233-4455-4677-8899-AABBCCDDEEFF\",\r\n"
        "\"format\": \"urn:x-nmos:format:data\", \"label\": \"Kamera \xc3\xa4\",\r\n"
        "\"format\": \"urn:x-nmos:format:data\", \"colour\": [null],\r\n"
        "\"media_type\": \"video/smpte291\", \"grain_rate\": {\"numerator\": 25},"
        "\"tags\": {\"" HINT "\": [\"A:B:node\", \"A:B:device\"]}}\r\n";
    struct test_flow flow = test_flow_open(NULL, saved);
    char text[512];
    size_t size = strlen(saved) - 3;

    assert_string_equal(flow.id, TEST_FLOW_ID);
    assert_status(mxlGetFlowDef(flow.instance, flow.id, text, &size), MXL_ERR_INVALID_ARG);
    assert_int_equal(size, strlen(saved) - 2);
    assert_ok(mxlGetFlowDef(flow.instance, "00112233-4455-4677-8899-AABBCCDDEEFF", text, &size));
    assert_string_equal(text, saved + 3);
    test_flow_close(&flow);
}

static void test_definition_that_is_not_quite_json_is_stored_repaired(void **state)
{
    const char *cases[][4] = {
        /* The label and what follows the JSON: as given, and as stored. */
        {"Cam\xe9ra \xc3", "", "Cam?ra ?", ""},
        {"\xc3\xa4 \xc2\x85 \xed\xa0\x80", "\n", "\xc3\xa4 \xc2\x85 ???", "\n"},
        {"}\\\"}\\\\", "\n}, // \"old\xff", "}\\\"}\\\\", ""},
    };
    const char *rest = test_def_with(SMALL_VIDEO, "label", NULL) + 1;

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char given[1024], wanted[1024], stored[1024];

        snprintf(given, sizeof given, "{\"label\": \"%s\", %s%s", cases[i][0], rest, cases[i][1]);
        snprintf(wanted, sizeof wanted, "{\"label\": \"%s\", %s%s", cases[i][2], rest, cases[i][3]);
        struct test_flow flow = test_flow_open(NULL, given);
        assert_ok(mxlGetFlowDef(flow.instance, flow.id, stored, &(size_t){sizeof stored}));
        assert_string_equal(stored, wanted);
        test_flow_close(&flow);
    }
}

static void test_an_id_may_have_braces_or_no_hyphens(void **state)
{
    const char *good[] = {"00112233445546778899AABBCCDDEEFF", "{" TEST_FLOW_ID "}"};
    const char *bad[] = {"",
                         "{}",
                         "{" TEST_FLOW_ID,
                         TEST_FLOW_ID "0",
                         &TEST_FLOW_ID[1],
                         "0011223344554677/899aabbccddeeff"};
    struct test_flow flow = test_flow_open(
        NULL, test_def_with(SMALL_VIDEO, "id", "\"{00112233445546778899aabbccddeeff}\""));
    mxlFlowReader reader;

    assert_string_equal(flow.id, TEST_FLOW_ID);
    for (size_t i = 0; i < COUNT_OF(good); i++) {
        assert_ok(mxlCreateFlowReader(flow.instance, good[i], NULL, &reader));
        assert_ptr_equal(reader, flow.reader);
    }
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_refused(mxlCreateFlowReader(flow.instance, bad[i], NULL, &reader),
                       MXL_ERR_INVALID_ARG, "not a UUID");
    test_flow_close(&flow);
}

static void test_audio_may_have_any_media_type(void **state)
{
    assert_int_equal(config_with(test_audio_def(2), "media_type", "\"audio/L24\"").common.format,
                     MXL_DATA_FORMAT_AUDIO);
}

static void test_refusal_names_the_key(void **state)
{
    const char *video = SMALL_VIDEO, *audio = test_audio_def(2), *domain = test_folder();
    const char *cases[][3] = {
        {video, "id", NULL},
        {video, "id", "\"../../etc\""},
        {video, "id", "7"},
        {video, "label", NULL},
        {video, "label", "\"\""},
        {video, "format", NULL},
        {video, "format", "\"urn:x-nmos:format:mux\""},
        {video, "media_type", NULL},
        {video, "media_type", "\"video/raw\""},
        {video, "grain_rate", NULL},
        {video, "grain_rate", "50"},
        {video, "grain_rate", "{\"numerator\": 0}"},
        {video, "grain_rate", "{\"numerator\": 29.97}"},
        {video, "grain_rate", "{\"numerator\": 50, \"denominator\": 0}"},
        {video, "grain_rate", "{\"numerator\": -50, \"denominator\": -1}"},
        {video, "grain_rate", "{\"numerator\": 1e300}"},
        {video, "grain_rate", "{\"numerator\": 1000000}"},
        {video, "frame_width", "1"},
        {video, "frame_width", "16385"},
        {video, "frame_width", "\"1920\""},
        {video, "frame_height", "0"},
        {video, "frame_height", "65537"},
        {video, "interlace_mode", "\"interlaced_psf\""},
        {video, "tags", NULL},
        {video, "tags", "{\"" HINT "\": []}"},
        {video, "tags", "{\"" HINT "\": [\"A:B\", \"A\"]}"},
        {video, "tags", "{\"" HINT "\": [\":B\"]}"},
        {video, "tags", "{\"" HINT "\": [\"A:\"]}"},
        {video, "tags", "{\"" HINT "\": [\"A:B:C\"]}"},
        {video, "tags", "{\"" HINT "\": [1]}"},
        {interlaced(1080), "frame_height", "1081"},
        {interlaced(1080), "grain_rate", "{\"numerator\": 50}"},
        {test_data_def(), "media_type", "\"application/json\""},
        {audio, "bit_depth", "48"},
        {audio, "bit_depth", NULL},
        {audio, "channel_count", "0"},
        {audio, "channel_count", "4097"},
        {audio, "sample_rate", "{\"numerator\": 0}"},
        {test_audio_def(64), "sample_rate", "{\"numerator\": 2000000000}"},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *definition = test_def_with(cases[i][0], cases[i][1], cases[i][2]);
        char quoted[32];

        snprintf(quoted, sizeof quoted, "\"%s\"", cases[i][1]);
        assert_refused(try_writer(domain, definition, NULL), MXL_ERR_INVALID_ARG, quoted);
    }
    assert_int_equal(count_entries(domain), 0);
}

static void test_definition_cut_anywhere_is_refused(void **state)
{
    const char *domain = test_folder();
    char *text = strdup(SMALL_VIDEO);

    for (size_t length = strlen(text); length-- > 0;) {
        text[length] = '\0';
        assert_refused(try_writer(domain, text, NULL), MXL_ERR_INVALID_ARG, "flow definition");
    }
    free(text);
}

static void test_size_and_nesting_have_limits(void **state)
{
    const size_t limit = 4 << 20;
    char *text = calloc(limit + 2, 1);

    test_cap();
    assert_non_null(text);
    memset(text, '[', 1000);
    assert_refused(try_writer(test_folder(), text, NULL), MXL_ERR_INVALID_ARG, "64 levels");
    memset(text, ' ', limit);
    memcpy(text, SMALL_VIDEO, strlen(SMALL_VIDEO));
    assert_ok(try_writer(test_folder(), text, NULL));
    text[limit] = ' ';
    assert_refused(try_writer(test_folder(), text, NULL), MXL_ERR_INVALID_ARG, "limit");
    free(text);
}

/* In a domain with that history, or the usual for 0. */
static mxlStatus try_with_history(const char *definition, uint64_t history_ns)
{
    const char *domain = test_folder();
    char options[96];

    snprintf(options, sizeof options, "{" HISTORY ": %ju}", (uintmax_t)history_ns);
    if (history_ns != 0)
        set_domain_options(domain, options);
    return try_writer(domain, definition, NULL);
}

static const char *at_rate(const char *definition, const char *key, uint64_t numerator,
                           uint64_t denominator)
{
    char rate[80];

    snprintf(rate, sizeof rate, "{\"numerator\": %ju, \"denominator\": %ju}", (uintmax_t)numerator,
             (uintmax_t)denominator);
    return test_def_with(definition, key, rate);
}

/* Where the flow at a limit would be huge, it gets as far as the limit on the size of a file. */
static void test_each_limit_can_be_reached_but_not_passed(void **state)
{
    const uint64_t day = 86400 * NS_PER_S, most = INT32_MAX;
    const char *data = test_data_def(), *slow = at_rate(data, "grain_rate", 1, most);
    const char *wide = at_rate(test_audio_def(4096), "sample_rate", 1024, 1);
    const char *large = test_video_def(16384, 16384);
    struct rlimit before;

    test_cap();
    assert_ok(try_with_history(test_video_def(2, 1), 0));
    assert_ok(try_with_history(at_rate(data, "grain_rate", most, most - 1), 0));
    assert_refused(try_with_history(at_rate(data, "grain_rate", 1, most + 1), 0),
                   MXL_ERR_INVALID_ARG, "denominator");
    assert_ok(try_with_history(slow, day));
    assert_refused(try_with_history(slow, day + 1), MXL_ERR_INVALID_ARG, "history_duration");

    assert_int_equal(getrlimit(RLIMIT_FSIZE, &before), 0);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &(struct rlimit){1 << 20, before.rlim_max}), 0);
    const mxlStatus statuses[] = {
        try_with_history(large, 16384 * (NS_PER_S / 50)),
        try_with_history(large, 16385 * (NS_PER_S / 50)),
        try_with_history(wide, 1023 * (NS_PER_S / 2)),
        try_with_history(wide, 1024 * (NS_PER_S / 2)),
    };
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &before), 0);
    for (size_t i = 0; i < COUNT_OF(statuses); i++)
        assert_int_equal(statuses[i], i % 2 == 0 ? MXL_ERR_UNKNOWN : MXL_ERR_INVALID_ARG);
}

static void test_writer_options_set_the_hints(void **state)
{
    const char *bad[][2] = {
        {"{\"maxCommitBatchSizeHint\": 0}", "maxCommitBatchSizeHint"},
        {"{\"maxSyncBatchSizeHint\": \"4\"}", "maxSyncBatchSizeHint"},
        {"{\"maxSyncBatchSizeHint\": 4294967296}", "maxSyncBatchSizeHint"},
        {"{\"maxCommitBatchSizeHint\": 4, \"maxSyncBatchSizeHint\": 6}", "multiple"},
        {"[]", "not a JSON object"},
    };
    const char *domain = test_folder();
    mxlInstance instance = mxlCreateInstance(domain, "{}");
    mxlFlowConfigInfo config;
    mxlFlowWriter writer;

    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_refused(try_writer(domain, SMALL_VIDEO, bad[i][0]), MXL_ERR_UNKNOWN, bad[i][1]);
    assert_ok(mxlCreateFlowWriter(instance, SMALL_VIDEO,
                                  "{\"maxCommitBatchSizeHint\": 2, \"maxSyncBatchSizeHint\": 6}",
                                  &writer, &config, NULL));
    assert_int_equal(config.common.maxCommitBatchSizeHint, 2);
    assert_int_equal(config.common.maxSyncBatchSizeHint, 6);
    assert_ok(mxlDestroyInstance(instance));
}

static void test_domain_options_set_the_history(void **state)
{
    const char *domain = test_folder();

    set_domain_options(domain, "\xef\xbb\xbf{" HISTORY ": 5e8, \"other\": true}\r\n");
    assert_int_equal(config_in(domain, SMALL_VIDEO).discrete.grainCount, 25);
    assert_int_equal(config_in(domain, test_audio_def(1)).continuous.bufferLength, 48128);
}

static void test_domain_options_without_a_number_mean_the_default(void **state)
{
    const char *texts[] = {"", "\n", "{", "[]", ("{" HISTORY ": \"1s\"}")}, *domain = test_folder();

    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        set_domain_options(domain, texts[i]);
        assert_int_equal(config_in(domain, SMALL_VIDEO).discrete.grainCount, RING);
    }
}

static void test_bad_domain_options_stop_only_new_flows(void **state)
{
    const char *bad[] = {"{" HISTORY ": -1}", "{" HISTORY ": 0}", "{" HISTORY ": 1e300}"};
    struct test_flow flow = test_flow_open(NULL, SMALL_VIDEO);

    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        set_domain_options(flow.domain, bad[i]);
        assert_refused(try_writer(flow.domain, test_def_numbered(SMALL_VIDEO, 1), NULL),
                       MXL_ERR_INVALID_ARG, "options.json");
        assert_ok(try_reader(flow.domain));
    }
    test_flow_close(&flow);
}

TEST_MAIN(cmocka_unit_test(test_lines_are_padded),
          cmocka_unit_test(test_interlaced_video_has_a_grain_a_field),
          cmocka_unit_test(test_what_is_left_out_has_a_default),
          cmocka_unit_test(test_doubles_take_eight_bytes), cmocka_unit_test(test_slow_flows_work),
          cmocka_unit_test(test_definition_is_taken_as_people_save_it),
          cmocka_unit_test(test_definition_that_is_not_quite_json_is_stored_repaired),
          cmocka_unit_test(test_an_id_may_have_braces_or_no_hyphens),
          cmocka_unit_test(test_audio_may_have_any_media_type),
          cmocka_unit_test(test_domain_options_without_a_number_mean_the_default),
          cmocka_unit_test(test_refusal_names_the_key),

          cmocka_unit_test(test_definition_cut_anywhere_is_refused),
          cmocka_unit_test(test_size_and_nesting_have_limits),
          cmocka_unit_test(test_each_limit_can_be_reached_but_not_passed),
          cmocka_unit_test(test_writer_options_set_the_hints),
          cmocka_unit_test(test_domain_options_set_the_history),
          cmocka_unit_test(test_bad_domain_options_stop_only_new_flows))

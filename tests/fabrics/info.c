/* Reading and writing target info as text. */
#include "fabrics/fixture.h"

#include <stdio.h>

#define ADDRESS "\"addressFormat\":2,\"fabricAddress\":\"AgATiH8AAAEAAAAAAAAAAA==\""
#define NAME "\"id\":\"18446744073709551615\",\"provider\":\"tcp\""
#define REGIONS "\"regions\":[{\"addr\":\"0\",\"len\":\"12288\",\"rkey\":\"9223372036854775809\"}]"
#define SECRET "\"secret\":\"MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3ODlhYmNkZWY=\""

static void test_each_kind_is_written_as_it_was_read(void **state)
{
    static const char *const texts[] = {
        "{" ADDRESS "," NAME "," REGIONS "}",
        "{\"addressFormat\":2,\"bounceBufferInfo\":{\"entryCount\":\"1\",\"entrySize\":\"12288\"},"
        "\"fabricAddress\":\"AgATiH8AAAEAAAAAAAAAAA==\"," NAME "," REGIONS "}",
        "{" ADDRESS "," NAME "," REGIONS ",\"weft\":{\"host\":\"::1\",\"port\":61000," SECRET
        ",\"version\":1}}",
        "{" NAME ",\"weft\":{" SECRET ",\"socket\":\"/dev/shm/weft-1.socket\",\"version\":1}}",
    };
    mxlFabricsTargetInfo info;

    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        assert_ok(mxlFabricsTargetInfoFromString(texts[i], &info));
        char *text = info_text(info);
        assert_string_equal(text, texts[i]);
        size_t short_by_one = strlen(text);
        assert_status(mxlFabricsTargetInfoToString(info, text, &short_by_one), MXL_ERR_STRLEN);
        free(text);
        assert_ok(mxlFabricsFreeTargetInfo(info));
    }
}

static void test_a_bom_line_ends_and_unknown_members_are_taken(void **state)
{
    mxlFabricsTargetInfo info;

    assert_ok(mxlFabricsTargetInfoFromString(
        "\xef\xbb\xbf{" ADDRESS ",\r\n" NAME ",\"later\":[]," REGIONS "}\r\n", &info));
    assert_ok(mxlFabricsFreeTargetInfo(info));
}

static void test_bad_info_is_refused_with_the_member_named(void **state)
{
    static const char *const cases[][2] = {
        {"", "is empty"},
        {"[]", "not a JSON object"},
        {"{" ADDRESS "," NAME, "not JSON"},
        {"{" ADDRESS "," NAME "}", "\"regions\""},
        {"{" ADDRESS "," NAME ",\"regions\":[]}", "\"regions\""},
        {"{" ADDRESS "," NAME ",\"regions\":[{\"addr\":\"0\",\"len\":\"-1\",\"rkey\":\"1\"}]}",
         "region 0: \"len\""},
        {"{" ADDRESS "," REGIONS ",\"provider\":\"tcp\",\"id\":7}", "\"id\""},
        {"{" ADDRESS "," REGIONS ",\"id\":\"7\"}", "\"provider\""},
        {"{" NAME "," REGIONS ",\"addressFormat\":2,\"fabricAddress\":\"AgAT\"}",
         "3 bytes are no address"},
        {"{" NAME "," REGIONS ",\"addressFormat\":12,\"fabricAddress\":\"AgAT\"}",
         "3 bytes are no address"},
        {"{" NAME "," REGIONS ",\"addressFormat\":2,\"fabricAddress\":\"!\"}", "base64"},
        {"{" NAME "," REGIONS ",\"addressFormat\":-1,\"fabricAddress\":\"AgAT\"}",
         "\"addressFormat\""},
        {"{" ADDRESS "," NAME "," REGIONS
         ",\"bounceBufferInfo\":{\"entryCount\":\"0\",\"entrySize\":\"9\"}}",
         "bounceBufferInfo"},
        {"{" NAME ",\"weft\":7}", "\"version\""},
        {"{" NAME ",\"weft\":{\"version\":2}}", "of version 2"},
        {"{" NAME ",\"weft\":{\"version\":1,\"host\":\"h\",\"port\":1,\"secret\":\"AAAA\"}}",
         "\"secret\""},
        {"{" NAME ",\"weft\":{\"version\":1,\"host\":\"h\",\"port\":65536," SECRET "}}",
         "\"port\""},
    };
    mxlFabricsTargetInfo info;

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_status(mxlFabricsTargetInfoFromString(cases[i][0], &info), MXL_ERR_INVALID_ARG);
        assert_contains(weft_last_error(), cases[i][1]);
    }
}

static void test_an_advertised_address_replaces_the_bound_one(void **state)
{
    struct side *target = side_open((struct format){V210});

    assert_ok(side_try_listen(target, "tcp", "\"advertise\":\"127.9.8.7\""));
    char *text = info_text(target->info);
    assert_contains(text, "\"host\":\"127.9.8.7\"");
    assert_contains(text, "8JCAcAAAAAAAAAAA==\""); /* the end of the SDK's socket address */
    free(text);
}

TEST_MAIN(cmocka_unit_test(test_each_kind_is_written_as_it_was_read),
          cmocka_unit_test(test_a_bom_line_ends_and_unknown_members_are_taken),
          cmocka_unit_test(test_bad_info_is_refused_with_the_member_named),
          cmocka_unit_test(test_an_advertised_address_replaces_the_bound_one))

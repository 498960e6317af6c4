/* The limits of docs/fabrics.md. */
#include "fabrics/fixture.h"

#include <stdio.h>

#define LAST_INDEX (UINT64_MAX - UINT32_MAX)

static void test_the_last_index_crosses(void **state)
{
    static const char *const protocols[] = {"", "weft"}; /* what the target's info loses */

    test_cap();
    for (size_t i = 0; i < 2 * COUNT_OF(protocols); i++) {
        const struct format format = {i % 2 ? AUDIO : V210};
        struct side *target = target_open(format, "tcp", "");
        struct side *source = source_open(format, "tcp", "");

        if (*protocols[i / 2])
            edit_info(target, protocols[i / 2], NULL);
        join(source, target);
        if (format.kind == AUDIO) {
            send_samples(source, LAST_INDEX, 48);
            assert_int_equal(receive(source, target).index, LAST_INDEX);
            assert_int_equal(listen_to(target, LAST_INDEX, 48).right, 2 * 48);
            assert_status(mxlFabricsInitiatorTransferSamples(source->initiator, LAST_INDEX + 1, 1),
                          MXL_ERR_INVALID_ARG);
        } else {
            send_grain(source, LAST_INDEX);
            assert_int_equal(receive(source, target).index, LAST_INDEX);
            assert_whole(target, LAST_INDEX);
            assert_status(mxlFabricsInitiatorTransferGrain(source->initiator, LAST_INDEX + 1, 0, 1),
                          MXL_ERR_INVALID_ARG);
        }
        assert_contains(weft_last_error(), "past the limit");
    }
}

/* Of `size` bytes, unless it takes more. Its deepest value is in `depth` arrays and objects. */
static mxlStatus read_info(size_t regions, int depth, size_t size)
{
    char *text;
    size_t length;
    FILE *stream = open_memstream(&text, &length);
    mxlFabricsTargetInfo info;

    fputs("{\"addressFormat\":2,\"fabricAddress\":\"AgATiH8AAAEAAAAAAAAAAA==\",\"id\":\"1\","
          "\"provider\":\"tcp\",\"regions\":[",
          stream);
    for (size_t i = 0; i < regions; i++)
        fprintf(stream, "%s{\"addr\":\"0\",\"len\":\"12288\",\"rkey\":\"%zu\"}", i ? "," : "", i);
    fputs("],\"later\":", stream);
    for (int i = 0; i < 2 * (depth - 1); i++)
        fputc(i < depth - 1 ? '[' : ']', stream);
    fprintf(stream, "%*s", (int)MAX((long)size - ftell(stream), 1), "}");
    fclose(stream);

    const mxlStatus status = mxlFabricsTargetInfoFromString(text, &info);
    if (status == MXL_STATUS_OK)
        mxlFabricsFreeTargetInfo(info);
    free(text);
    return status;
}

static void test_target_info(void **state)
{
    test_cap();
    assert_ok(read_info(65536, 64, 4 << 20));
    assert_status(read_info(65537, 2, 0), MXL_ERR_INVALID_ARG);
    assert_contains(weft_last_error(), "65536 regions");
    assert_status(read_info(1, 65, 0), MXL_ERR_INVALID_ARG);
    assert_contains(weft_last_error(), "64 levels");
    assert_status(read_info(1, 2, (4 << 20) + 1), MXL_ERR_INVALID_ARG);
    assert_contains(weft_last_error(), "limit");
}

TEST_MAIN(cmocka_unit_test(test_the_last_index_crosses), cmocka_unit_test(test_target_info))

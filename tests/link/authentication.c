/* A target's secret and keys. A peer without the secret learns no key, and disturbs no link. */
#include "fabrics/fixture.h"

#include <glob.h>
#include <jansson.h>
#include <poll.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "link/net.h"

#define WRONG_SECRET "\"AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA=\""

static struct arrived unused;

static json_t *info_json(const struct side *target)
{
    char *text = info_text(target->info);
    json_t *root = json_loads(text, 0, NULL);

    free(text);
    return root;
}

static int call(const struct side *target)
{
    json_t *root = info_json(target);
    struct net_address address;

    assert_true(net_resolve(
        "127.0.0.1", json_integer_value(json_object_get(json_object_get(root, "weft"), "port")),
        false, &address));
    json_decref(root);
    const int fd = socket(AF_INET, SOCK_STREAM, 0);
    assert_true(fd >= 0);
    assert_int_equal(connect(fd, &address.any, address.size), 0);
    return fd;
}

/* Sends bytes, and returns the length of all that the target answers before it hangs up. */
static size_t converse(struct side *target, const void *said, size_t size, uint8_t answer[1024])
{
    const int fd = call(target);
    size_t length = 0;
    ssize_t got = 1;

    assert_int_equal(send(fd, said, size, 0), size);
    UNTIL (got <= 0) {
        try_receive(target, &unused);
        if (poll(&(struct pollfd){fd, POLLIN, 0}, 1, 1) == 1 &&
            (got = recv(fd, answer + length, 1024 - length, 0)) > 0)
            length += got;
    }
    close(fd);
    return length;
}

static char *identity_file(const struct side *target)
{
    static char path[256];
    glob_t found;

    snprintf(path, sizeof path, "%s/.weft-targets-*/*", target->domain);
    assert_int_equal(glob(path, 0, NULL, &found), 0);
    assert_int_equal(found.gl_pathc, 1);
    snprintf(path, sizeof path, "%s", found.gl_pathv[0]);
    globfree(&found);
    return path;
}

static void test_a_wrong_secret_is_refused_and_displaces_nobody(void **state)
{
    struct side *target = target_open((struct format){V210}, "tcp", "\"sdkProtocol\":false");
    struct side *source = source_open(target->format, "tcp", "");
    struct side *intruder = source_open(target->format, "tcp", "");

    log_capture(WEFT_LOG_WARNING);
    join(source, target);
    edit_info(target, "weft.secret", WRONG_SECRET);
    assert_int_equal(await_refusal(intruder, target), MXL_ERR_PERMISSION_DENIED);
    assert_contains(weft_last_error(), "secret");
    assert_int_equal(log_count("secret"), 2);

    stream(source, target, FIRST);
    assert_int_equal(target_status(target).state, WEFT_LINK_CONNECTED);
    assert_int_equal(target_status(target).reconnects, 0);
}

static void test_a_peer_without_the_secret_is_told_no_more_than_a_refusal(void **state)
{
    static const char request[] = "GET / HTTP/1.1\r\nHost: localhost\r\n\r\n";
    uint8_t hello[4 + 56] = {1, 0, 56, 0, 'w', 'e', 'f', 't', 1, 0, 1, 0}, answer[1024];
    struct side *target = target_open((struct format){V210}, "tcp", "");

    log_capture(WEFT_LOG_WARNING);
    assert_int_equal(converse(target, request, sizeof request, answer), 0);

    /* One REFUSE frame: for the secret, and then for the version. */
    for (uint8_t kind = 2; kind >= 1; kind--, hello[8] = hello[10] = 9) {
        const size_t length = converse(target, hello, sizeof hello, answer);
        assert_true(length > 8);
        assert_memory_equal(answer, ((uint8_t[]){10, 0, length - 4, 0, kind, 0}), 6);
    }
    assert_refusals_are_logged_sparingly();
}

static void test_many_silent_connections_block_nobody(void **state)
{
    struct side *target = target_open((struct format){V210}, "tcp", "");
    struct side *source = source_open(target->format, "tcp", "");
    int crowd[100];

    assert_ok(mxlFabricsInitiatorAddTarget(source->initiator, target->info));
    for (size_t i = 0; i < COUNT_OF(crowd); i++) {
        crowd[i] = call(target);
        assert_int_equal(send(crowd[i], "\1", 1, 0), 1);
        if (i % 25 == 24) {
            usleep(1100);
            try_receive(target, &unused);
            progress(source);
        }
    }
    reconnect(source, target);
    stream(source, target, FIRST);
    assert_int_equal(target_status(target).reconnects, 0);
    for (size_t i = 0; i < COUNT_OF(crowd); i++)
        close(crowd[i]);
}

static bool was_sent_away(int caller)
{
    return poll(&(struct pollfd){caller, POLLRDHUP, 0}, 1, 1) > 0;
}

static void test_sixteen_connections_may_be_pending_and_only_for_a_while(void **state)
{
    struct side *target = target_open((struct format){V210}, "tcp", "\"sdkProtocol\":false");
    const uint64_t began = clock_now_ns();
    int callers[17];

    test_cap();
    for (size_t i = 0; i < COUNT_OF(callers); i++) {
        callers[i] = call(target);
        assert_int_equal(send(callers[i], "\1", 1, 0), 1);
        assert_false(was_sent_away(callers[0]) && i < 16);
        try_receive(target, &unused);
    }
    UNTIL (was_sent_away(callers[0]))
        try_receive(target, &unused);
    /* The seventeenth displaced it, since its own time was not up, and displaced no other. */
    assert_true(clock_now_ns() - began < 10 * NS_PER_S);
    for (size_t i = 1; i < COUNT_OF(callers); i++)
        assert_false(was_sent_away(callers[i]));
    UNTIL (was_sent_away(callers[1]))
        mxlFabricsTargetReadGrain(target->target, 100, &unused.index);
    assert_true(clock_now_ns() - began >= 10 * NS_PER_S);
    for (size_t i = 0; i < COUNT_OF(callers); i++)
        close(callers[i]);
}

static void test_the_secret_is_private_and_outlives_the_flow(void **state)
{
    struct side *target = target_open((struct format){V210}, "tcp", "\"sdkProtocol\":false");
    char *before = info_text(target->info);
    struct stat status;

    assert_int_equal(stat(identity_file(target), &status), 0);
    assert_int_equal(status.st_mode & 07777, 0600);
    assert_null(strstr(before, "rkey"));

    side_stop(target);
    assert_ok(mxlReleaseFlowWriter(target->instance, target->writer));
    assert_ok(mxlGarbageCollectFlows(target->instance));
    target->writer = content_writer(target->instance, &target->format, &target->config);
    assert_ok(side_try_listen(target, "tcp", "\"sdkProtocol\":false"));
    char *after = info_text(target->info);
    assert_string_equal(before, after);

    char *other = info_text(target_open(target->format, "tcp", "\"sdkProtocol\":false")->info);
    assert_memory_not_equal(strstr(before, "secret"), strstr(other, "secret"), 40);
    free(before);
    free(after);
    free(other);
}

static void test_a_stored_identity_keeps_its_meaning(void **state)
{
    struct side *target = target_open((struct format){V210}, "shm", "");
    const uint8_t stored[44] = "weft-id\n\1\0\0\0"
                               "0123456789abcdef0123456789abcdef";

    assert_contains(identity_file(target), "/5eed000000004000800000000000000a-f362b5bf9f0b1a55.0");
    FILE *file = fopen(identity_file(target), "wb");
    assert_non_null(file);
    fwrite(stored, 1, sizeof stored, file);
    fclose(file);
    assert_ok(side_try_listen(target, "shm", ""));

    char *text = info_text(target->info);
    assert_contains(text, "\"secret\":\"MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3ODlhYmNkZWY=\"");
    assert_contains(text, "\"id\":\"2570097209617902688\"");
    free(text);
}

static void test_a_damaged_identity_is_replaced_with_a_warning(void **state)
{
    struct side *target = target_open((struct format){V210}, "tcp", "");

    log_capture(WEFT_LOG_WARNING);
    assert_int_equal(truncate(identity_file(target), 20), 0);
    assert_ok(side_try_listen(target, "tcp", ""));
    assert_int_equal(log_count("damaged"), 1);
}

static void test_keys_are_random(void **state)
{
    json_t *one = info_json(target_open((struct format){V210}, "tcp", ""));
    const json_t *regions = json_object_get(one, "regions");
    uint64_t bits = 0;

    for (size_t i = 0; i < json_array_size(regions); i++)
        bits |= strtoull(json_string_value(json_object_get(json_array_get(regions, i), "rkey")),
                         NULL, 10);
    assert_true(__builtin_popcountll(bits) > 56);
    json_decref(one);
}

static void test_the_sdk_regions_close_while_a_weft_peer_is_connected(void **state)
{
    struct side *target = target_open((struct format){V210}, "tcp", "");
    struct side *weft = source_open(target->format, "tcp", "");
    struct side *sdk = source_open(target->format, "tcp", "");

    log_capture(WEFT_LOG_OFF);
    join(weft, target);
    edit_info(target, "weft", NULL);
    assert_ok(mxlFabricsInitiatorAddTarget(sdk->initiator, target->info));
    UNTIL (*sender_status(sdk, target).reason) {
        assert_status(progress(sdk), MXL_ERR_NOT_READY);
        try_receive(target, &unused);
    }
    const uint64_t next = stream(weft, target, FIRST);

    side_stop(weft);
    reconnect(sdk, target);
    stream(sdk, target, next);
    assert_int_equal(target_status(target).path, WEFT_PATH_SDK);
}

static void test_an_initiator_can_decline_the_sdk_protocol(void **state)
{
    struct side *target = target_open((struct format){V210}, "tcp", "");
    struct side *source = source_open(target->format, "tcp", "\"sdkProtocol\":false");

    edit_info(target, "weft", NULL);
    assert_status(mxlFabricsInitiatorAddTarget(source->initiator, target->info),
                  MXL_ERR_UNSUPPORTED_OPERATION);
}

TEST_MAIN(cmocka_unit_test(test_a_wrong_secret_is_refused_and_displaces_nobody),
          cmocka_unit_test(test_a_peer_without_the_secret_is_told_no_more_than_a_refusal),
          cmocka_unit_test(test_many_silent_connections_block_nobody),
          cmocka_unit_test(test_sixteen_connections_may_be_pending_and_only_for_a_while),
          cmocka_unit_test(test_the_secret_is_private_and_outlives_the_flow),
          cmocka_unit_test(test_a_stored_identity_keeps_its_meaning),
          cmocka_unit_test(test_a_damaged_identity_is_replaced_with_a_warning),
          cmocka_unit_test(test_keys_are_random),
          cmocka_unit_test(test_the_sdk_regions_close_while_a_weft_peer_is_connected),
          cmocka_unit_test(test_an_initiator_can_decline_the_sdk_protocol))

/* The direct paths: how two ends agree on one, how they fall back, and peers that misbehave. */
#include "fabrics/fixture.h"

#include <dlfcn.h>
#include <errno.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "link/control.h"
#include "link/direct/copy.h"
#include "link/direct/stream.h"

#define ON "\"direct\":true"

static const char *const providers[] = {"tcp", "shm"};
static const struct format large = {V210A, 1280, 720, .history_ms = 80};

static void test_streaming_copies_equal_plain_ones(void **state)
{
    static uint8_t from[200000], streamed[sizeof from], plain[sizeof from];
    unsigned short seed[3] = {4, 5, 6};

    for (size_t i = 0; i < sizeof from; i++)
        from[i] = nrand48(seed);
    for (int i = 0; i < 500; i++) {
        const size_t to = nrand48(seed) % 256, at = nrand48(seed) % 256,
                     size = nrand48(seed) % 199000;
        copy_streaming(streamed + to, from + at, size);
        memcpy(plain + to, from + at, size);
        assert_int_equal(memcmp(streamed, plain, sizeof plain), 0);
    }
}

static void test_without_the_sdk_protocol_libfabric_is_not_loaded(void **state)
{
    for (size_t i = 0; i < COUNT_OF(providers); i++) {
        struct side *target = target_open(large, providers[i], ON ",\"sdkProtocol\":false");
        struct side *source = source_open(large, providers[i], ON);
        join(source, target);
        stream(source, target, FIRST);
    }
    assert_null(dlsym(RTLD_DEFAULT, "fi_getinfo"));

    /* Until an initiator wants it. */
    struct side *target = target_open(large, "tcp", ON ",\"sdkProtocol\":false");
    struct side *source = source_open(large, "ofi:tcp", "");
    join(source, target);
    stream(source, target, FIRST);
    assert_non_null(dlsym(RTLD_DEFAULT, "fi_getinfo"));
}

static void test_a_direct_path_is_used_only_if_both_ends_allow_it(void **state)
{
    for (int i = 0; i < 8; i++) {
        struct side *target = target_open(large, providers[i / 4], i & 1 ? "\"direct\":false" : ON);
        struct side *source = source_open(large, providers[i / 4], i & 2 ? "\"direct\":false" : ON);
        join(source, target);
        stream(source, target, FIRST);
        assert_int_equal(sender_status(source, target).direct, i % 4 == 0);
        assert_int_equal(target_status(target).direct, i % 4 == 0);
        assert_int_equal(target_status(target).path, WEFT_PATH_WRITE);
    }
}

static bool memfd_fails;

/* As under a seccomp filter. This one comes before libc's for the libraries too. */
int memfd_create(const char *name, unsigned flags)
{
    return memfd_fails ? (errno = ENOSYS, -1) : (int)syscall(SYS_memfd_create, name, flags);
}

static void test_a_direct_path_that_fails_falls_back_to_libfabric(void **state)
{
    struct side *target = target_open(large, "shm", ON), *source = source_open(large, "shm", ON);

    log_capture(WEFT_LOG_WARNING);
    memfd_fails = true;
    join(source, target);
    stream(source, target, FIRST);
    assert_false(target_status(target).direct);
    assert_int_equal(target_status(target).path, WEFT_PATH_WRITE);
    assert_contains(target_status(target).choice, "cannot share memory");
    assert_int_equal(log_count(""), 1);
}

static unsigned streams_to_lose;

/* Swallows the frame that opens a stream, as a network might. */
ssize_t send(int fd, const void *bytes, size_t size, int flags)
{
    if (streams_to_lose == 0 || size != FRAME_HEADER_SIZE + 8 ||
        *(const uint8_t *)bytes != FRAME_STREAM)
        return sendto(fd, bytes, size, flags, NULL, 0);
    streams_to_lose--;
    return (ssize_t)size;
}

static void test_only_repeated_stalls_in_the_handshake_cause_a_fall_back(void **state)
{
    for (unsigned stalls = 1; stalls <= 4; stalls += 3) {
        struct side *target = target_open(large, "tcp", ON),
                    *source = source_open(large, "tcp", ON);

        streams_to_lose = stalls;
        join(source, target);
        assert_int_equal(streams_to_lose, 0);
        assert_int_equal(target_status(target).direct, stalls == 1);
    }
}

static void test_a_source_whose_files_are_gone_is_sent_from_memory(void **state)
{
    for (size_t i = 0; i < COUNT_OF(providers); i++) {
        struct side *target = target_open(large, providers[i], ON),
                    *source = source_open(large, providers[i], ON);
        write_slices(source, FIRST, 0, ALL);
        assert_ok(mxlReleaseFlowWriter(source->instance, source->writer));
        join(source, target);
        assert_ok(mxlFabricsInitiatorTransferGrain(source->initiator, FIRST, 0, ALL));
        receive(source, target);
        assert_whole(target, FIRST);
    }
}

static void test_a_target_that_goes_in_mid_write_raises_no_sigpipe(void **state)
{
    const struct format huge = {V210, 3840, 2160, .history_ms = 80};
    struct side *target = target_open(huge, "tcp", ON), *source = source_open(huge, "tcp", ON);
    sigset_t pending;

    log_capture(WEFT_LOG_OFF);
    join(source, target);
    send_grain(source, FIRST);
    receive(source, target);
    try_receive(target, &(struct arrived){0});
    write_slices(source, FIRST + 1, 0, ALL);
    progress(source);

    side_stop(target);
    assert_ok(mxlFabricsInitiatorTransferGrain(source->initiator, FIRST + 1, 0, ALL));
    UNTIL (sender_status(source, target).state == WEFT_LINK_CONNECTING)
        progress(source);
    sigpending(&pending);
    assert_false(sigismember(&pending, SIGPIPE));
}

static void test_a_stream_refuses_records_that_do_not_fit(void **state)
{
    static const struct stream_record records[] = {
        {RECORD_WRITE, 1, 1, 0},          {RECORD_WRITE, 9, 0, 0}, {RECORD_WRITE, 1, 0, 8},
        {RECORD_WRITE, 2, 0, UINT32_MAX}, {RECORD_MESSAGE, 129},   {9, 0},
    };
    uint8_t memory[8], bytes[RECORD_HEADER_SIZE];
    struct channel_key key;
    struct poller poller;
    int fds[2];

    assert_true(poller_open(&poller));
    for (size_t i = 0; i < COUNT_OF(records); i++) {
        assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, fds), 0);
        struct channel *channel = stream_accept(
            fds[0],
            &(struct channel_setup){.resources = &(struct link_resources){.poller = &poller},
                                    .limits = {128, CHANNEL_WINDOW_MAX}});
        assert_true(
            channel->ops->expose(channel, &(struct link_region){memory, sizeof memory}, 1, &key));

        /* A good one first, as its bytes are on the wire. */
        assert_int_equal(write(fds[1], "\2\0\0\0\3\0\0\0\0\0\0\0\5\0\0\0abc", 19), 19);
        record_encode(&records[i], bytes);
        assert_int_equal(write(fds[1], bytes, sizeof bytes), sizeof bytes);
        channel->ops->step(channel, true);
        assert_memory_equal(memory + 5, "abc", 3);
        assert_contains(channel->failure, i < 4 ? "outside its regions" : "malformed");
        channel->ops->close(channel);
        close(fds[1]);
    }
    poller_close(&poller);
}

TEST_MAIN(cmocka_unit_test(test_streaming_copies_equal_plain_ones),
          cmocka_unit_test(test_without_the_sdk_protocol_libfabric_is_not_loaded),
          cmocka_unit_test(test_a_direct_path_is_used_only_if_both_ends_allow_it),
          cmocka_unit_test(test_a_direct_path_that_fails_falls_back_to_libfabric),
          cmocka_unit_test(test_only_repeated_stalls_in_the_handshake_cause_a_fall_back),
          cmocka_unit_test(test_a_source_whose_files_are_gone_is_sent_from_memory),
          cmocka_unit_test(test_a_target_that_goes_in_mid_write_raises_no_sigpipe),
          cmocka_unit_test(test_a_stream_refuses_records_that_do_not_fit))

/* Frames on a stream socket. The header here is one digit, which gives the size of the body. */
#include "support/test.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/frame.h"

static size_t digit(const void *header)
{
    const char first = *(const char *)header;

    return first >= '0' && first <= '9' ? (size_t)(first - '0') : FRAME_BAD_HEADER;
}

static const struct frame_format format = {1, digit};
static int ours, theirs;

static void connect_pair(void)
{
    int ends[2];

    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends), 0);
    ours = ends[0];
    theirs = ends[1];
}

static void arrive(const char *bytes)
{
    assert_int_equal(write(theirs, bytes, strlen(bytes)), strlen(bytes));
}

static ssize_t receive(void *fd, void *bytes, size_t size)
{
    return recv(*(int *)fd, bytes, size, 0);
}

static ssize_t transmit(void *fd, void *bytes, size_t size)
{
    return send(*(int *)fd, bytes, size, MSG_NOSIGNAL);
}

static void test_only_whole_frames_leave_the_socket(void **state)
{
    char frame[8];

    connect_pair();
    assert_int_equal(frame_peek(ours, &format, frame, sizeof frame), EAGAIN);
    arrive("3ab");
    assert_int_equal(frame_receive(ours, &format, frame, sizeof frame, clock_deadline(NS_PER_MS)),
                     EAGAIN);
    arrive("c");
    assert_int_equal(frame_send(theirs, "2", 1, "de", 2), 0);
    arrive("5f");
    close(theirs);
    assert_int_equal(frame_peek(ours, &format, frame, sizeof frame), 0);
    assert_int_equal(frame_receive(ours, &format, frame, sizeof frame, 0), 0);
    assert_memory_equal(frame, "3abc", 4);
    assert_int_equal(frame_receive(ours, &format, frame, sizeof frame, CLOCK_NEVER), 0);
    assert_memory_equal(frame, "2de", 3);
    assert_int_equal(frame_receive(ours, &format, frame, sizeof frame, CLOCK_NEVER), ESHUTDOWN);
    assert_int_equal(frame_send(ours, "0", 1, NULL, 0), EPIPE);
}

static void test_a_bad_header_or_too_large_a_frame_is_refused(void **state)
{
    struct frame_reader reader = {0};
    const uint8_t *bytes;
    char frame[8];
    size_t size;

    connect_pair();
    arrive("8");
    assert_int_equal(frame_receive(ours, &format, frame, sizeof frame, CLOCK_NEVER), EPROTO);
    connect_pair();
    arrive("x");
    assert_int_equal(frame_peek(ours, &format, frame, sizeof frame), EPROTO);
    assert_int_equal(frame_read(&reader, receive, &ours, &format, &bytes, &size), EPROTO);
    assert_int_equal(frame_read(&reader, receive, &ours, &format, &bytes, &size), EPROTO);
}

static void test_a_queue_larger_than_the_socket_arrives_whole_and_in_order(void **state)
{
    const uint32_t count = 200000;
    struct frame_queue queue = {0};
    struct frame_reader reader = {0};
    const uint8_t *frame;
    size_t size;

    connect_pair();
    for (uint32_t i = 0; i < count; i++) {
        uint8_t *room = frame_queue_add(&queue, 5);
        room[0] = '4';
        memcpy(room + 1, &i, 4);
    }
    for (uint32_t i = 0; i < count; i++) {
        int error;
        while ((error = frame_read(&reader, receive, &ours, &format, &frame, &size)) == EAGAIN)
            assert_int_equal(frame_queue_flush(&queue, transmit, &theirs), 0);
        assert_int_equal(error, 0);
        assert_int_equal(size, 5);
        assert_memory_equal(frame + 1, &i, 4);
    }
    close(theirs);
    frame_read(&reader, receive, &ours, &format, &frame,
               &size); /* may only note that it was drained */
    assert_int_equal(frame_read(&reader, receive, &ours, &format, &frame, &size), ESHUTDOWN);
    assert_non_null(frame_queue_add(&queue, FRAME_QUEUE_LIMIT));
    assert_null(frame_queue_add(&queue, 1));
    free(queue.bytes);
}

TEST_MAIN(cmocka_unit_test(test_only_whole_frames_leave_the_socket),
          cmocka_unit_test(test_a_bad_header_or_too_large_a_frame_is_refused),
          cmocka_unit_test(test_a_queue_larger_than_the_socket_arrives_whole_and_in_order))

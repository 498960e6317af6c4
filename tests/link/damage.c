/*
 * A flow's file is cut short just as a direct path moves it. The connection must stay up, since
 * other flows may share it, and the grain must not arrive as good.
 */
#include "fabrics/fixture.h"

#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "cli/faults.h"

#define ON "\"direct\":true"
#define MEDIA_SIZE ((size_t)100000) /* only media is moved in pieces this large */

/* Over 1 MiB goes by sendfile, and less by sendmsg. */
static const struct format large = {V210, 1280, 720, .history_ms = 80};
static const struct format medium = {V210, 640, 360, .history_ms = 80};

static const struct side *cut_in_send, *cut_in_receive;

/* The headers stay, so only the media can show the cut. */
static void cut(const struct side **side)
{
    char pattern[PATH_MAX];
    glob_t found;

    snprintf(pattern, sizeof pattern, "%s/*.mxl-flow/grains/*", (*side)->domain);
    assert_int_equal(glob(pattern, 0, NULL, &found), 0);
    for (size_t i = 0; i < found.gl_pathc; i++)
        assert_int_equal(truncate(found.gl_pathv[i], 8192), 0);
    globfree(&found);
    *side = NULL;
}

/* These three come before libc's for the libraries too. */
ssize_t sendfile(int socket, int file, off_t *offset, size_t size)
{
    if (cut_in_send)
        cut(&cut_in_send);
    return syscall(SYS_sendfile, socket, file, offset, size);
}

ssize_t sendmsg(int fd, const struct msghdr *message, int flags)
{
    if (cut_in_send && message->msg_iov[message->msg_iovlen - 1].iov_len > MEDIA_SIZE)
        cut(&cut_in_send);
    return syscall(SYS_sendmsg, fd, message, flags);
}

ssize_t recv(int fd, void *bytes, size_t size, int flags)
{
    if (cut_in_receive && size > MEDIA_SIZE)
        cut(&cut_in_receive);
    return recvfrom(fd, bytes, size, flags, NULL, NULL);
}

static struct side *source, *target;

static uint64_t open_link(struct format format, const char *provider)
{
    cli_contain_faults();
    target = target_open(format, provider, ON);
    source = source_open(format, provider, ON);
    join(source, target);
    return stream(source, target, FIRST);
}

/* Returns the status of committing the grain once it has arrived. */
static mxlStatus await_grain(uint64_t index)
{
    mxlGrainInfo grain;
    uint8_t *payload;
    uint64_t arrived;

    UNTIL (mxlFabricsTargetReadGrainNonBlocking(target->target, &arrived) == MXL_STATUS_OK)
        progress(source);
    assert_int_equal(arrived, index);
    assert_int_equal(target_status(target).state, WEFT_LINK_CONNECTED);
    assert_int_equal(target_status(target).reconnects, 0);

    const mxlStatus status = mxlFlowWriterOpenGrain(target->writer, index, &grain, &payload);
    return status == MXL_STATUS_OK ? mxlFlowWriterCommitGrain(target->writer, &grain) : status;
}

static void lose_source_in_send(struct format format)
{
    const uint64_t index = open_link(format, "tcp");

    cut_in_send = source;
    send_grain(source, index);
    assert_ok(await_grain(index));
    assert_null(cut_in_send);
    assert_true(look(target, index).flags & INVALID);
}

static void test_a_source_is_cut_in_sendfile(void **state)
{
    lose_source_in_send(large);
}

static void test_a_source_is_cut_in_sendmsg(void **state)
{
    lose_source_in_send(medium);
}

static void test_a_mirror_is_cut_in_recv(void **state)
{
    const uint64_t index = open_link(large, "tcp");

    cut_in_receive = target;
    send_grain(source, index);
    assert_status(await_grain(index), MXL_ERR_FLOW_INVALID);
    assert_contains(weft_last_error(), "cut short");
    assert_null(cut_in_receive);
}

static void test_a_source_is_cut_while_its_target_copies_from_it(void **state)
{
    const uint64_t index = open_link(large, "shm");

    send_grain(source, index);
    progress(source);
    cut(&(const struct side *){source});
    assert_status(await_grain(index), MXL_ERR_FLOW_INVALID);
}

TEST_MAIN(cmocka_unit_test(test_a_source_is_cut_in_sendfile),
          cmocka_unit_test(test_a_source_is_cut_in_sendmsg),
          cmocka_unit_test(test_a_mirror_is_cut_in_recv),
          cmocka_unit_test(test_a_source_is_cut_while_its_target_copies_from_it))

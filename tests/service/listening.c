/*
 * An HTTP server that fails to start closes no descriptor twice: another thread may have reused it.
 */
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "service/http.h"
#include "service/libraries.h"
#include "support/test.h"

static unsigned wrong_closes;

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's is reserved */
int close(int fd)
{
    const int result = (int)syscall(SYS_close, fd);

    wrong_closes += result != 0 && errno == EBADF;
    return result;
}

static int lowest_free_descriptor(void)
{
    const int fd = dup(STDERR_FILENO);

    close(fd);
    return fd;
}

static void test_a_wrong_certificate_closes_the_socket_once(void **state)
{
    static const struct http_route no_routes[] = {{0}};
    const int free_before = lowest_free_descriptor();
    char path[PATH_MAX];

    if (!mhd_load())
        test_skip("%s", weft_last_error());
    snprintf(path, sizeof path, "%s/wrong.pem", test_folder());
    assert_true(file_replace(path, "wrong", 5, 0600));
    json_t *settings =
        json_pack("{ss ss ss}", "listen", "127.0.0.1:0", "tls_cert", path, "tls_key", path);
    assert_null(http_open(settings, NULL, no_routes, NULL));
    json_decref(settings);
    assert_non_null(strstr(weft_last_error(), "cannot serve TLS"));
    assert_int_equal(wrong_closes, 0);
    assert_int_equal(lowest_free_descriptor(), free_before);
}

TEST_MAIN(cmocka_unit_test(test_a_wrong_certificate_closes_the_socket_once))

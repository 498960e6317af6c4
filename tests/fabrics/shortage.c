/* A target's set-up when the process briefly runs out of file descriptors. */
#include "fabrics/fixture.h"

#include <errno.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

static int sockets_until_failure, sockets_to_fail;

__attribute__((visibility("default"))) int socket(int domain, int type, int protocol)
{
    sockets_until_failure -= sockets_until_failure > 0;
    if (sockets_until_failure == 0 && sockets_to_fail > 0) {
        sockets_to_fail--;
        errno = EMFILE;
        return -1;
    }
    return (int)syscall(SYS_socket, domain, type, protocol);
}

static bool listens_on_every_address(void)
{
    for (int fd = 0; fd < 256; fd++) {
        struct sockaddr_in address = {0};
        int listens = 0;

        getsockopt(fd, SOL_SOCKET, SO_ACCEPTCONN, &listens, &(socklen_t){sizeof listens});
        getsockname(fd, (struct sockaddr *)&address, &(socklen_t){sizeof address});
        if (listens && address.sin_family == AF_INET && address.sin_addr.s_addr == INADDR_ANY)
            return true;
    }
    return false;
}

static void test_a_target_listens_on_its_node_or_not_at_all(void **state)
{
    static const char *const options[] = {"\"sdkProtocol\":false", ""};
    struct side *target = side_open((struct format){DATA});

    for (size_t i = 0; i < COUNT_OF(options); i++) {
        /* Once with no failure, since libfabric looks for its providers only once. */
        sockets_until_failure = sockets_to_fail = 0;
        assert_ok(side_try_listen(target, "tcp", options[i]));

        for (int failing = 1; sockets_until_failure == 0; failing++) {
            sockets_until_failure = failing;
            sockets_to_fail = 2;
            side_try_listen(target, "tcp", options[i]);
            assert_false(listens_on_every_address());
        }
    }
}

TEST_MAIN(cmocka_unit_test(test_a_target_listens_on_its_node_or_not_at_all))

#include "service/local_status.h"

#include <inttypes.h>
#include <stddef.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/file.h"
#include "base/json_fields.h"
#include "base/random.h"
#include "service/limits.h"

#define PREFIX "weft-status/"

/* The control message that carries one descriptor. */
union passed_file {
    struct cmsghdr header;
    char room[CMSG_SPACE(sizeof(int))];
};

static socklen_t make_address(struct sockaddr_un *address, uint64_t id)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    const int length =
        snprintf(address->sun_path + 1, sizeof address->sun_path - 1, PREFIX "%016" PRIx64, id);
    return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)length);
}

static uid_t user_of(int fd)
{
    struct ucred peer = {.uid = (uid_t)-1};

    getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
    return peer.uid;
}

int local_status_listen(void)
{
    struct sockaddr_un address;
    uint64_t id;

    if (!random_fill(&id, sizeof id))
        return -1;
    const socklen_t size = make_address(&address, id);
    const int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0 || (bind(fd, (struct sockaddr *)&address, size) == 0 && listen(fd, 16) == 0))
        return fd;
    close(fd);
    return -1;
}

int local_status_accept(int listener)
{
    for (int i = 0; i < 16; i++) {
        const int fd = accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (fd < 0 || user_of(fd) == 0 || user_of(fd) == geteuid())
            return fd;
        close(fd);
    }
    return -1;
}

void local_status_send(int caller, json_t *status)
{
    union passed_file passed = {.header = {.cmsg_len = CMSG_LEN(sizeof(int)),
                                           .cmsg_level = SOL_SOCKET,
                                           .cmsg_type = SCM_RIGHTS}};
    const struct msghdr message = {.msg_iov = &(struct iovec){(char[]){1}, 1},
                                   .msg_iovlen = 1,
                                   .msg_control = &passed,
                                   .msg_controllen = sizeof passed};
    char *text = json_dumps(status, JSON_COMPACT | JSON_REAL_PRECISION(12));
    const int file = memfd_create("weft-status", MFD_CLOEXEC);

    memcpy(CMSG_DATA(&passed.header), &file, sizeof file);
    if (text && file >= 0 && file_write_all(file, text, strlen(text)))
        sendmsg(caller, &message, MSG_NOSIGNAL);
    if (file >= 0)
        close(file);
    close(caller);
    free(text);
    json_decref(status);
}

static json_t *receive(int fd)
{
    union passed_file passed = {0};
    struct msghdr message = {.msg_iov = &(struct iovec){(char[]){0}, 1},
                             .msg_iovlen = 1,
                             .msg_control = &passed,
                             .msg_controllen = sizeof passed};
    struct stat about;
    int file;

    if (recvmsg(fd, &message, MSG_CMSG_CLOEXEC) != 1 || passed.header.cmsg_type != SCM_RIGHTS ||
        passed.header.cmsg_len != CMSG_LEN(sizeof file))
        return NULL;
    memcpy(&file, CMSG_DATA(&passed.header), sizeof file);
    const bool is_usable =
        fstat(file, &about) == 0 && S_ISREG(about.st_mode) && about.st_size <= LIMIT_STATUS;
    char *text = is_usable ? malloc((size_t)about.st_size + 1) : NULL;
    const ssize_t size = text ? pread(file, text, (size_t)about.st_size, 0) : 0;
    json_t *status = size > 0 ? json_loadb(text, (size_t)size, 0, NULL) : NULL;
    free(text);
    close(file);
    return status;
}

static json_t *fetch(uint64_t id)
{
    const struct timeval patience = {.tv_sec = 5};
    struct sockaddr_un address;
    const socklen_t size = make_address(&address, id);
    const int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    json_t *status = NULL;

    if (fd < 0)
        return NULL;
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
    if (connect(fd, (struct sockaddr *)&address, size) == 0 &&
        (geteuid() == 0 || user_of(fd) == geteuid()))
        status = receive(fd);
    close(fd);
    return status;
}

/* The kernel's table also names a socket for each of its connections, so names can repeat. */
json_t *local_status_fetch_all(void)
{
    FILE *table = fopen("/proc/net/unix", "re");
    json_t *statuses = json_array(), *names = json_object(), *value;
    const char *name;
    char line[512];

    while (table && fgets(line, sizeof line, table))
        if ((name = strstr(line, " @" PREFIX)))
            json_object_set_new(names, name + strlen(" @" PREFIX), json_null());
    if (table)
        fclose(table);
    json_object_foreach (names, name, value) {
        json_t *status = fetch(strtoull(name, NULL, 16));
        if (json_is_array(json_object_get(status, "flows")))
            json_array_append(statuses, status);
        json_decref(status);
    }
    json_decref(names);
    return statuses;
}

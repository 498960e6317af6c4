/* Opens the listening socket, and runs libmicrohttpd on the caller's thread. */
#include "service/http.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "base/json_fields.h"
#include "service/exchange.h"
#include "service/settings.h"

enum {
    PEM_LIMIT = 1 << 20,
    ACCEPTS_A_RUN = 64,
};

struct http {
    struct listen_address address; /* as asked for */
    struct sockaddr_storage bound;
    int socket;
    int epoll;        /* watches the socket and the daemon */
    bool has_backlog; /* the latest run left connections to accept */
    bool (*take)(void *context, int fd);
    char url[ADDRESS_SIZE + 8];
    char *certificate, *key;
    struct MHD_Daemon *daemon;
    unsigned connections;
    struct http_router router;
};

static bool has_same_address(const struct http *a, const struct http *b)
{
    return a->address.size == b->address.size &&
           memcmp(&a->address.socket, &b->address.socket, a->address.size) == 0;
}

static bool open_socket(struct http *http, const struct http *earlier)
{
    const struct sockaddr *address = (const struct sockaddr *)&http->address.socket;
    char text[ADDRESS_SIZE];
    bool listens;

    if (earlier && has_same_address(http, earlier)) {
        http->socket = fcntl(earlier->socket, F_DUPFD_CLOEXEC, 0);
        listens = http->socket >= 0;
    } else {
        http->socket = socket(address->sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
        listens =
            http->socket >= 0 &&
            setsockopt(http->socket, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0 &&
            bind(http->socket, address, http->address.size) == 0 &&
            setsockopt(http->socket, IPPROTO_TCP, TCP_DEFER_ACCEPT, &(int){1}, sizeof(int)) == 0 &&
            listen(http->socket, SOMAXCONN) == 0;
    }
    if (!listens || getsockname(http->socket, (struct sockaddr *)&http->bound,
                                &(socklen_t){sizeof http->bound})) {
        const char *cause = strerror(errno);
        return FAIL(false, "cannot listen on %s: %s",
                    address_print(address, true, text, sizeof text), cause);
    }
    snprintf(http->url, sizeof http->url, "%s://%s", http->key ? "https" : "http",
             address_print((struct sockaddr *)&http->bound, true, text, sizeof text));
    return true;
}

/* At its own limit the library leaves callers waiting, so this lower one closes them at once. */
static enum MHD_Result admit(void *context, const struct sockaddr *address, socklen_t size)
{
    (void)address;
    (void)size;
    return ((struct http *)context)->connections < LIMIT_CONNECTIONS ? MHD_YES : MHD_NO;
}

static void count_connection(void *context, struct MHD_Connection *connection, void **own,
                             enum MHD_ConnectionNotificationCode code)
{
    struct http *http = context;

    (void)connection;
    (void)own;
    if (code == MHD_CONNECTION_NOTIFY_STARTED)
        http->connections++;
    else
        http->connections--;
}

static bool start_daemon(struct http *http, const json_t *settings)
{
    struct MHD_OptionItem options[] = {
        {MHD_OPTION_CONNECTION_LIMIT, 2L * LIMIT_CONNECTIONS, NULL},
        {MHD_OPTION_PER_IP_CONNECTION_LIMIT, LIMIT_CONNECTIONS_A_HOST, NULL},
        {MHD_OPTION_CONNECTION_TIMEOUT, LIMIT_IDLE_CONNECTION_S, NULL},
        {http->key ? MHD_OPTION_HTTPS_MEM_KEY : MHD_OPTION_END, 0, http->key},
        {MHD_OPTION_HTTPS_MEM_CERT, 0, http->certificate},
        {MHD_OPTION_HTTPS_PRIORITIES, 0, (char[]){"NORMAL:-VERS-TLS1.0:-VERS-TLS1.1"}},
        {MHD_OPTION_END, 0, NULL},
    };

    http->daemon = mhd.start_daemon(
        MHD_USE_EPOLL | MHD_USE_NO_LISTEN_SOCKET | (http->key ? MHD_USE_TLS : 0U), 0, admit, http,
        exchange_advance, &http->router, MHD_OPTION_ARRAY, options, MHD_OPTION_NOTIFY_COMPLETED,
        exchange_end, NULL, MHD_OPTION_NOTIFY_CONNECTION, count_connection, http, MHD_OPTION_END);
    if (http->daemon)
        return true;

    if (!http->key)
        return FAIL(false, "cannot start the HTTP server: %m");
    return FAIL(false, "cannot serve TLS: %s and %s must be a certificate and its key, in PEM",
                text_of(settings, "tls_cert"), text_of(settings, "tls_key"));
}

/* The socket is edge-triggered, so that a process that is out of descriptors does not spin. */
static bool start_watching(struct http *http)
{
    const int daemon = mhd.get_daemon_info(http->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd;

    http->epoll = epoll_create1(EPOLL_CLOEXEC);
    return (http->epoll >= 0 &&
            epoll_ctl(http->epoll, EPOLL_CTL_ADD, daemon,
                      &(struct epoll_event){.events = EPOLLIN}) == 0 &&
            epoll_ctl(http->epoll, EPOLL_CTL_ADD, http->socket,
                      &(struct epoll_event){.events = EPOLLIN | EPOLLET}) == 0) ||
           FAIL(false, "cannot start the HTTP server: %m");
}

static bool read_pem(const json_t *settings, const char *key, char **text)
{
    const char *path = text_or_null(settings, key);

    return !path || (*text = file_read(path, PEM_LIMIT, NULL));
}

static bool is_same_text(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) == 0 : a == b;
}

static bool is_like(const struct http *a, const struct http *b)
{
    return has_same_address(a, b) && is_same_text(a->certificate, b->certificate) &&
           is_same_text(a->key, b->key);
}

struct http *http_open(const json_t *settings, const struct http *earlier,
                       const struct http_route *routes, void *context)
{
    struct http *http = calloc(1, sizeof *http);

    if (!http)
        return FAIL(NULL, "no memory for the HTTP server");
    http->socket = http->epoll = -1;
    http->router = (struct http_router){.routes = routes, .context = context};
    if (mhd_load() && listen_address_resolve(&http->address, settings_listen(settings)) &&
        access_read(&http->router.policy, settings) &&
        read_pem(settings, "tls_cert", &http->certificate) &&
        read_pem(settings, "tls_key", &http->key) &&
        ((earlier && is_like(http, earlier)) ||
         (open_socket(http, earlier) && start_daemon(http, settings) && start_watching(http))))
        return http;
    http_close(http);
    return NULL;
}

void http_close(struct http *http)
{
    if (!http)
        return;
    if (http->daemon)
        mhd.stop_daemon(http->daemon);
    if (http->epoll >= 0)
        close(http->epoll);
    if (http->socket >= 0)
        close(http->socket);
    access_free(&http->router.policy);
    free(http->certificate);
    free(http->key);
    free(http);
}

bool http_adopt(struct http *http, struct http *other)
{
    const struct access_policy policy = http->router.policy;

    if (!is_like(http, other))
        return false;
    http->router.policy = other->router.policy;
    other->router.policy = policy;
    return true;
}

void http_share_port(struct http *http, bool (*take)(void *context, int fd))
{
    http->take = take;
}

const char *http_url(const struct http *http)
{
    return http->url;
}

const struct sockaddr_storage *http_address(const struct http *http)
{
    return &http->bound;
}

int http_prepare_wait(const struct http *http, int *timeout_ms)
{
    MHD_UNSIGNED_LONG_LONG most;

    if (mhd.get_timeout(http->daemon, &most) == MHD_YES && most < (unsigned)*timeout_ms)
        *timeout_ms = (int)most;
    if (http->has_backlog)
        *timeout_ms = 0;
    return http->epoll;
}

/* Returns whether there may be another. The library closes a connection that it does not admit. */
static bool accept_connection(const struct http *http)
{
    struct sockaddr_storage peer;
    socklen_t size = sizeof peer;
    const int fd =
        accept4(http->socket, (struct sockaddr *)&peer, &size, SOCK_NONBLOCK | SOCK_CLOEXEC);

    if (fd >= 0 && !(http->take && http->take(http->router.context, fd)))
        mhd.add_connection(http->daemon, fd, (struct sockaddr *)&peer, size);
    return fd >= 0 || errno == ECONNABORTED;
}

void http_run(struct http *http)
{
    struct epoll_event events[2];

    epoll_wait(http->epoll, events, COUNT_OF(events), 0);
    http->has_backlog = true;
    for (int i = 0; i < ACCEPTS_A_RUN && http->has_backlog; i++)
        http->has_backlog = accept_connection(http);
    mhd.run(http->daemon);
}

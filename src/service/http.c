/* Runs libmicrohttpd on the caller's thread. */
#include "service/http.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "base/members.h"
#include "service/exchange.h"
#include "service/settings.h"

enum {
    PEM_LIMIT = 1 << 20
};

struct http {
    struct endpoint endpoint; /* as asked for */
    int socket;
    char url[ADDRESS_SIZE + 8];
    char *certificate, *key;
    struct MHD_Daemon *daemon;
    unsigned connections;
    struct desk desk;
};

static bool has_same_endpoint(const struct http *a, const struct http *b)
{
    return a->endpoint.size == b->endpoint.size &&
           memcmp(&a->endpoint.socket, &b->endpoint.socket, a->endpoint.size) == 0;
}

static bool open_socket(struct http *http, const struct http *earlier)
{
    const struct sockaddr *address = (const struct sockaddr *)&http->endpoint.socket;
    struct sockaddr_storage bound = {0};
    char text[ADDRESS_SIZE];
    bool listens;

    if (earlier && has_same_endpoint(http, earlier)) {
        http->socket = fcntl(earlier->socket, F_DUPFD_CLOEXEC, 0);
        listens = http->socket >= 0;
    } else {
        http->socket = socket(address->sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
        listens = http->socket >= 0 &&
                  setsockopt(http->socket, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0 &&
                  bind(http->socket, address, http->endpoint.size) == 0 &&
                  listen(http->socket, SOMAXCONN) == 0;
    }
    if (!listens ||
        getsockname(http->socket, (struct sockaddr *)&bound, &(socklen_t){sizeof bound})) {
        const char *cause = strerror(errno);
        return FAIL(false, "cannot listen on %s: %s", endpoint_text(address, true, text), cause);
    }
    snprintf(http->url, sizeof http->url, "%s://%s", http->key ? "https" : "http",
             endpoint_text((struct sockaddr *)&bound, true, text));
    return true;
}

/* The library's own limit would leave callers waiting; this one hangs up on them. */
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

/* No two open sockets have the same. 0 if it is not open. */
static ino_t inode_of(int socket)
{
    struct stat status;

    return fstat(socket, &status) == 0 && S_ISSOCK(status.st_mode) ? status.st_ino : 0;
}

static bool start_daemon(struct http *http, const json_t *settings)
{
    struct MHD_OptionItem options[] = {
        {MHD_OPTION_LISTEN_SOCKET, http->socket, NULL},
        {MHD_OPTION_CONNECTION_LIMIT, 2L * LIMIT_CONNECTIONS, NULL},
        {MHD_OPTION_PER_IP_CONNECTION_LIMIT, LIMIT_CONNECTIONS_A_HOST, NULL},
        {MHD_OPTION_CONNECTION_TIMEOUT, LIMIT_IDLE_CONNECTION_S, NULL},
        {http->key ? MHD_OPTION_HTTPS_MEM_KEY : MHD_OPTION_END, 0, http->key},
        {MHD_OPTION_HTTPS_MEM_CERT, 0, http->certificate},
        {MHD_OPTION_HTTPS_PRIORITIES, 0, (char[]){"NORMAL:-VERS-TLS1.0:-VERS-TLS1.1"}},
        {MHD_OPTION_END, 0, NULL},
    };
    const ino_t inode = inode_of(http->socket);

    http->daemon = mhd.start_daemon(
        MHD_USE_EPOLL | (http->key ? MHD_USE_TLS : 0U), 0, admit, http, exchange_advance,
        &http->desk, MHD_OPTION_ARRAY, options, MHD_OPTION_NOTIFY_COMPLETED, exchange_end, NULL,
        MHD_OPTION_NOTIFY_CONNECTION, count_connection, http, MHD_OPTION_END);
    if (http->daemon)
        return true;

    /* Some failures close the socket, and another thread may have its number already. */
    const int error = errno;
    if (inode_of(http->socket) != inode)
        http->socket = -1;
    if (!http->key)
        return FAIL(false, "cannot start the HTTP server: %s", strerror(error));
    return FAIL(false, "cannot serve TLS: %s and %s must be a certificate and its key, in PEM",
                text_of(settings, "tls_cert"), text_of(settings, "tls_key"));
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
    return has_same_endpoint(a, b) && is_same_text(a->certificate, b->certificate) &&
           is_same_text(a->key, b->key);
}

struct http *http_open(const json_t *settings, const struct http *earlier,
                       const struct route *routes, void *context)
{
    struct http *http = calloc(1, sizeof *http);

    if (!http)
        return FAIL(NULL, "no memory for the HTTP server");
    http->socket = -1;
    http->desk = (struct desk){.routes = routes, .context = context};
    if (mhd_load() && endpoint_parse(&http->endpoint, settings_listen(settings)) &&
        guard_read(&http->desk.guard, settings) &&
        read_pem(settings, "tls_cert", &http->certificate) &&
        read_pem(settings, "tls_key", &http->key) &&
        ((earlier && is_like(http, earlier)) ||
         (open_socket(http, earlier) && start_daemon(http, settings))))
        return http;
    http_close(http);
    return NULL;
}

void http_close(struct http *http)
{
    if (!http)
        return;
    if (http->daemon) {
        mhd.quiesce_daemon(http->daemon); /* or it would shut a shared socket down */
        mhd.stop_daemon(http->daemon);
    }
    if (http->socket >= 0)
        close(http->socket);
    guard_free(&http->desk.guard);
    free(http->certificate);
    free(http->key);
    free(http);
}

bool http_adopt(struct http *http, struct http *other)
{
    const struct guard guard = http->desk.guard;

    if (!is_like(http, other))
        return false;
    http->desk.guard = other->desk.guard;
    other->desk.guard = guard;
    return true;
}

const char *http_url(const struct http *http)
{
    return http->url;
}

int http_prepare_wait(const struct http *http, int *timeout_ms)
{
    MHD_UNSIGNED_LONG_LONG most;

    if (mhd.get_timeout(http->daemon, &most) == MHD_YES && most < (unsigned)*timeout_ms)
        *timeout_ms = (int)most;
    return mhd.get_daemon_info(http->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd;
}

void http_run(struct http *http)
{
    mhd.run(http->daemon);
}

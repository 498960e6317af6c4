/* Sets up the benchmark's out-of-band socket, and exchanges the messages between cases. */
#include "measure/bench/session.h"

#include <netinet/tcp.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/address.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/oob.h"
#include "measure/bench/protocol.h"
#include "measure/percentile.h"

enum {
    SEND_TIMEOUT_S = 10,
    PINGS = 51,
};

/* The server has no authentication, so it listens on every address only if told to. */
static bool names_a_host(const char *address)
{
    char host[ADDRESS_SIZE];
    uint16_t port;

    return (address_read(address, ADDRESS_PORT_REQUIRED, host, &port) && *host) ||
           FAIL(false, "'%s' is not HOST:PORT", address);
}

/* Sets the options of a new socket, and stores this host's address on it. */
static bool configure_socket(struct bench_session *session)
{
    const struct timeval stall = {.tv_sec = SEND_TIMEOUT_S};
    struct sockaddr_storage own;
    socklen_t size = sizeof own;

    setsockopt(session->oob, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    setsockopt(session->oob, SOL_SOCKET, SO_SNDTIMEO, &stall, sizeof stall);
    return (getsockname(session->oob, (struct sockaddr *)&own, &size) == 0 &&
            *address_print((struct sockaddr *)&own, false, session->node, sizeof session->node)) ||
           FAIL(false, "cannot tell this host's address");
}

/* ---- The client ---- */

bool bench_session_connect(struct bench_session *session, const char *address)
{
    uint64_t times[PINGS];
    struct bench_msg msg;

    *session = (struct bench_session){.oob = -1};
    if (!names_a_host(address))
        return false;
    session->oob = oob_connect(address, 0);
    if (session->oob < 0)
        return FAIL_IN(false, "no 'weft bench --listen' answers");
    if (!configure_socket(session))
        return false;
    for (size_t i = 0; i < PINGS; i++) {
        const uint64_t began = clock_now_ns();

        bench_msg_send(session->oob, BENCH_MSG_PING, NULL, NULL);
        bench_msg_receive(session->oob, &msg);
        if (msg.kind != BENCH_MSG_PING)
            return FAIL(false, "cannot measure with %s: %s", address, msg.text);
        times[i] = clock_now_ns() - began;
    }
    session->ping_ns = percentile(times, PINGS, 50);
    return true;
}

void bench_session_close(struct bench_session *session)
{
    if (session->oob < 0)
        return;
    bench_msg_send(session->oob, BENCH_MSG_BYE, NULL, NULL);
    close(session->oob);
    session->oob = -1;
}

json_t *bench_session_run(const struct bench_session *session, const struct bench_case *test,
                          const struct bench_settings *settings, const char *provider,
                          weft_link_status *link)
{
    const uint64_t values[] = {settings->width, settings->height,
                               settings->duration_ns / NS_PER_MS};
    char text[256];

    snprintf(text, sizeof text, "%s %s %s", test->name, settings->poll ? "polling" : "blocking",
             provider ? provider : "");
    /* If the connection is broken, the initiator will detect that and report the cause. */
    bench_msg_send(session->oob, BENCH_MSG_CASE, values, text);
    return bench_run_client(test, settings, session->oob, link);
}

/* ---- The server ---- */

int bench_session_listen(const char *address, uint16_t *port)
{
    return names_a_host(address) ? oob_listen(address, port) : -1;
}

static bool serve_case(const struct bench_session *session, const struct bench_msg *msg,
                       struct bench_settings settings, struct transport transport)
{
    const uint64_t width = msg->values[0], height = msg->values[1], ms = msg->values[2];
    char name[32] = "", waiting[16] = "", provider[64] = "";

    if (sscanf(msg->text, "%31s %15s %63s", name, waiting, provider) == 3 && !transport.provider)
        transport.provider = provider;
    const struct bench_case *test = bench_find(name);
    if (!test || test->metric == BENCH_LOCAL || !bench_size_fits(width, height) ||
        ms > BENCH_MAX_MS)
        return FAIL(false, "the case asked for is unknown here, or beyond the limits");

    char *options = transport_options(&transport);
    if (!options)
        return false;
    settings.options = options;
    settings.node = transport.node ? transport.node : session->node;
    settings.width = (uint32_t)width;
    settings.height = (uint32_t)height;
    settings.duration_ns = ms * NS_PER_MS;
    settings.poll = strcmp(waiting, "polling") == 0;

    json_t *result = bench_run_server(test, &settings, session->oob);
    const char *error = json_string_value(json_object_get(result, "error"));
    const bool passed = !error || FAIL(false, "%s: %s", name, error);
    json_decref(result);
    free(options);
    return passed;
}

static bool serve_client(const struct bench_session *session, const struct bench_settings *settings,
                         const struct transport *transport)
{
    struct bench_msg msg;

    for (bool going = true; going;) {
        bench_msg_receive(session->oob, &msg);
        if (msg.kind == BENCH_MSG_BYE)
            return true;
        if (msg.kind == BENCH_MSG_PING)
            bench_msg_send(session->oob, BENCH_MSG_PING, NULL, NULL);
        else if (msg.kind == BENCH_MSG_CASE)
            going = serve_case(session, &msg, *settings, *transport);
        else
            going = FAIL(false, "the other host failed: %s",
                         msg.kind == BENCH_MSG_FAILED ? msg.text : "it sent an unexpected message");
    }
    bench_msg_send(session->oob, BENCH_MSG_FAILED, NULL, weft_last_error());
    return false;
}

bool bench_session_serve(int listener, const struct bench_settings *settings,
                         const struct transport *transport)
{
    while (poll(&(struct pollfd){listener, POLLIN, 0}, 1, STOP_CHECK_MS) <= 0)
        if (settings->stopping())
            return true;

    struct bench_session session = {.oob = accept4(listener, NULL, NULL, SOCK_CLOEXEC)};
    if (session.oob < 0)
        return FAIL(false, "cannot take the connection: %m");
    const bool served = configure_socket(&session) && serve_client(&session, settings, transport);
    close(session.oob);
    return served;
}

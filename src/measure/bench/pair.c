/* The line between two hosts, and what they say on it between cases. */
#include "measure/bench/pair.h"

#include <netinet/tcp.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/oob.h"
#include "measure/bench/note.h"
#include "measure/percentile.h"

enum {
    STALL_LIMIT_S = 10,
    SILENCE_LIMIT_S = 60,
    PINGS = 51,
};

/* No secret is asked for, so listening on every address must be meant. */
static bool names_a_host(const char *address)
{
    const char *colon = strrchr(address, ':');

    return (colon && colon != address) || FAIL(false, "'%s' is not HOST:PORT", address);
}

/* Readies a new line, and notes this host's address on it. */
static bool take_up(struct pair *pair)
{
    const struct timeval stall = {.tv_sec = STALL_LIMIT_S}, silence = {.tv_sec = SILENCE_LIMIT_S};
    struct sockaddr_storage own;
    socklen_t size = sizeof own;

    setsockopt(pair->line, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    setsockopt(pair->line, SOL_SOCKET, SO_SNDTIMEO, &stall, sizeof stall);
    setsockopt(pair->line, SOL_SOCKET, SO_RCVTIMEO, &silence, sizeof silence);
    return (getsockname(pair->line, (struct sockaddr *)&own, &size) == 0 &&
            getnameinfo((struct sockaddr *)&own, size, pair->node, sizeof pair->node, NULL, 0,
                        NI_NUMERICHOST) == 0) ||
           FAIL(false, "cannot tell this host's address");
}

/* ---- The near host ---- */

bool pair_dial(struct pair *pair, const char *address)
{
    uint64_t times[PINGS];
    struct note note;

    *pair = (struct pair){.line = -1};
    if (!names_a_host(address))
        return false;
    pair->line = oob_connect(address, 0);
    if (pair->line < 0)
        return FAIL_IN(false, "no 'weft bench --listen' answers");
    if (!take_up(pair))
        return false;
    for (size_t i = 0; i < PINGS; i++) {
        const uint64_t began = clock_now_ns();

        note_send(pair->line, NOTE_PING, NULL, NULL);
        note_receive(pair->line, &note);
        if (note.kind != NOTE_PING)
            return FAIL(false, "cannot measure with %s: %s", address, note.text);
        times[i] = clock_now_ns() - began;
    }
    pair->ping_ns = percentile(times, PINGS, 50);
    return true;
}

void pair_close(struct pair *pair)
{
    if (pair->line < 0)
        return;
    note_send(pair->line, NOTE_BYE, NULL, NULL);
    close(pair->line);
    pair->line = -1;
}

json_t *pair_run(const struct pair *pair, const struct bench_case *test,
                 const struct bench_settings *settings, const char *provider,
                 weft_link_status *link)
{
    const uint64_t values[] = {settings->width, settings->height,
                               settings->duration_ns / NS_PER_MS};
    char text[256];

    snprintf(text, sizeof text, "%s %s %s", test->name, settings->poll ? "polling" : "blocking",
             provider ? provider : "");
    /* If the line is broken, the initiator will find that out, and why. */
    note_send(pair->line, NOTE_CASE, values, text);
    return bench_run_near(test, settings, pair->line, link);
}

/* ---- The far host ---- */

int pair_listen(const char *address, uint16_t *port)
{
    return names_a_host(address) ? oob_listen(address, port) : -1;
}

static bool serve_case(const struct pair *pair, const struct note *note,
                       struct bench_settings settings, struct transport transport)
{
    const uint64_t width = note->values[0], height = note->values[1], ms = note->values[2];
    char name[32] = "", waiting[16] = "", provider[64] = "";

    if (sscanf(note->text, "%31s %15s %63s", name, waiting, provider) == 3 && !transport.provider)
        transport.provider = provider;
    const struct bench_case *test = bench_find(name);
    if (!test || test->metric == BENCH_LOCAL || !bench_size_fits(width, height) ||
        ms > BENCH_MOST_MS)
        return FAIL(false, "the case asked for is unknown here, or beyond the limits");

    char *options = transport_options(&transport);
    if (!options)
        return false;
    settings.options = options;
    settings.node = transport.node ? transport.node : pair->node;
    settings.width = (uint32_t)width;
    settings.height = (uint32_t)height;
    settings.duration_ns = ms * NS_PER_MS;
    settings.poll = strcmp(waiting, "polling") == 0;

    json_t *result = bench_run_far(test, &settings, pair->line);
    const char *error = json_string_value(json_object_get(result, "error"));
    const bool passed = !error || FAIL(false, "%s: %s", name, error);
    json_decref(result);
    free(options);
    return passed;
}

static bool serve_notes(const struct pair *pair, const struct bench_settings *settings,
                        const struct transport *transport)
{
    struct note note;

    for (bool going = true; going;) {
        note_receive(pair->line, &note);
        if (note.kind == NOTE_BYE)
            return true;
        if (note.kind == NOTE_PING)
            note_send(pair->line, NOTE_PING, NULL, NULL);
        else if (note.kind == NOTE_CASE)
            going = serve_case(pair, &note, *settings, *transport);
        else
            going = FAIL(false, "the other host failed: %s",
                         note.kind == NOTE_FAILED ? note.text : "it spoke out of turn");
    }
    note_send(pair->line, NOTE_FAILED, NULL, weft_last_error());
    return false;
}

bool pair_serve(int listener, const struct bench_settings *settings,
                const struct transport *transport)
{
    while (poll(&(struct pollfd){listener, POLLIN, 0}, 1, STOP_CHECK_MS) <= 0)
        if (settings->stopping())
            return true;

    struct pair pair = {.line = accept4(listener, NULL, NULL, SOCK_CLOEXEC)};
    if (pair.line < 0)
        return FAIL(false, "cannot take the connection: %m");
    const bool served = take_up(&pair) && serve_notes(&pair, settings, transport);
    close(pair.line);
    return served;
}

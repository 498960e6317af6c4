/* weft bench: measures the media path on this host, or between two. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"
#include "cli/link_report.h"
#include "measure/bench/session.h"

static const char help[] =
    "Usage: weft bench [--to HOST:PORT] [OPTION]... [video|slice|data|audio2|audio64]...\n"
    "       weft bench --listen HOST:PORT [OPTION]...\n"
    "\n"
    "Measures throughput, CPU use and latency, on this host or between two hosts. The\n"
    "messages are frames (video), tenths of frames (slice), data grains, or blocks of audio\n"
    "with 2 or 64 channels. The exit status is 1 if any payload arrives wrong. Two hosts\n"
    "share no clock, so between hosts the latency includes the return of an acknowledgement\n"
    "over TCP.\n"
    "\n"
    "      --listen HOST:PORT  be the receiver for one 'weft bench --to', then exit\n"
    "      --to HOST:PORT      send to the host that listens there\n"
    "  -p, --provider NAME     any libfabric provider (default: the fastest that works)\n"
    "  -n, --node ADDRESS      a local address that the provider can use (default: loopback, or\n"
    "                          the one that faces the other host)\n"
    "      --no-remote-write   transfer grains as messages, not by RMA writes\n"
    "      --no-direct         use libfabric for tcp and shm, not Weft's direct paths\n"
    "      --poll              spin on the non-blocking calls, rather than sleep\n"
    "      --size WxH          the frame size, at most 7680x4320 (default 1920x1080)\n"
    "      --seconds N         for each measurement, at most 60 (default 1)\n"
    "      --folder DIR        where to create the domains (default: /dev/shm)\n"
    "      --json              print the result as JSON\n"
    "\n"
    "Example:\n"
    "  weft bench --provider tcp video audio64\n"
    "  weft bench --listen 192.0.2.2:7400        # on one host\n"
    "  weft bench --to 192.0.2.2:7400            # on the other\n";

/* Each has a case NAME_throughput and a case NAME_latency. */
static const char *const media[] = {"video", "slice", "data", "audio2", "audio64"};

struct bench_call {
    struct bench_settings settings;
    struct transport transport;
    bool json;
    const char *listen, *to;
    unsigned chosen; /* a bit for each of `media` */
    struct bench_session session;
};

static bool take_medium(struct bench_call *call, const char *name)
{
    for (size_t i = 0; i < COUNT_OF(media); i++)
        if (strcmp(name, media[i]) == 0) {
            call->chosen |= 1u << i;
            return true;
        }
    return false;
}

static int parse(int argc, char **argv, struct bench_call *call)
{
    struct bench_settings *settings = &call->settings;
    const struct cli_flag flags[] = {
        TRANSPORT_FLAGS(call->transport),
        {"listen", .text = &call->listen},
        {"to", .text = &call->to},
        {"poll", .given = &settings->poll},
        {"size", .width = &settings->width, .height = &settings->height},
        {"seconds", .ns = &settings->duration_ns},
        {"folder", .text = &settings->folder},
        {"json", .given = &call->json},
        {0},
    };

    if (!cli_parse(argc, argv, flags))
        return CLI_USAGE;
    for (; optind < argc; optind++)
        if (!take_medium(call, argv[optind]))
            return cli_usage("'%s' is not video, slice, data, audio2 or audio64", argv[optind]);
    if (call->listen && (call->to || call->chosen))
        return cli_usage("with --listen, the other host chooses what to measure");
    if (!bench_size_fits(settings->width, settings->height))
        return cli_usage("--size must be at most %dx%d, and have at least %d lines",
                         BENCH_MAX_WIDTH, BENCH_MAX_HEIGHT, BENCH_MIN_HEIGHT);
    if (settings->duration_ns == 0 || settings->duration_ns > BENCH_MAX_MS * NS_PER_MS)
        return cli_usage("--seconds must be above 0, and at most %d", BENCH_MAX_MS / 1000);
    call->transport.no_sdk_protocol = true;
    return CLI_OK;
}

/* Adds the figures of one case to `row`. */
static bool measure(const struct bench_call *call, const char *medium, const char *metric,
                    json_t *row, weft_link_status *link)
{
    char name[32];

    snprintf(name, sizeof name, "%s_%s", medium, metric);
    const struct bench_case *test = bench_find(name);
    json_t *result = call->to ? bench_session_run(&call->session, test, &call->settings,
                                                  call->transport.provider, link)
                              : bench_run(test, &call->settings, link);
    const char *error = json_string_value(json_object_get(result, "error"));
    const bool passed = !error || FAIL(false, "%s %s: %s", medium, metric, error);

    if (passed) {
        json_t *figures = json_object_get(result, "figures");
        json_object_set(figures, "messages", json_object_get(result, "messages"));
        json_object_set(row, "message_bytes", json_object_get(result, "message_bytes"));
        json_object_set(row, metric, figures);
    }
    json_decref(result);
    return passed;
}

static double figure(const json_t *row, const char *metric, const char *name)
{
    return json_number_value(json_object_get(json_object_get(row, metric), name));
}

static void print_heading(const struct bench_call *call, const weft_link_status *link)
{
    link_print_choice(link);
    printf("%-40s%-27s%s\n", "", "CPU, % OF A CORE", call->to ? "TO RECEIPT, US" : "LATENCY, US");
    printf("%-8s %9s %7s %10s  %7s %8s %7s  %8s %8s\n", "MEDIA", "BYTES", "GBIT/S", "A SECOND",
           "SENDER", "RECEIVER", "S/GB", "MEDIAN", "99TH");
}

static void print_row(const char *medium, const json_t *row)
{
    printf("%-8s %9.0f %7.2f %10.0f  %7.0f %8.0f %7.2f  %8.1f %8.1f\n", medium,
           json_number_value(json_object_get(row, "message_bytes")),
           8 * figure(row, "throughput", "gb_per_s"), figure(row, "throughput", "per_s"),
           figure(row, "throughput", "sender_cpu_percent"),
           figure(row, "throughput", "receiver_cpu_percent"),
           figure(row, "throughput", "cpu_s_per_gb"), figure(row, "latency", "p50_us"),
           figure(row, "latency", "p99_us"));
    fflush(stdout);
}

/* Prints each row as soon as it is measured, unless the output is JSON. */
static bool measure_all(const struct bench_call *call, json_t *rows)
{
    weft_link_status link = {0};

    for (size_t i = 0; i < COUNT_OF(media); i++) {
        if (call->chosen && !(call->chosen & 1u << i))
            continue;
        json_t *row = json_pack("{ss}", "name", media[i]);
        json_array_append_new(rows, row);
        if (!measure(call, media[i], "throughput", row, &link) ||
            !measure(call, media[i], "latency", row, &link))
            return false;
        json_object_set_new(row, "provider", json_string(link.provider));
        json_object_set_new(row, "path", json_string(weft_link_path_name(link.path)));
        json_object_set_new(row, "direct", json_boolean(link.direct));
        if (!call->json && json_array_size(rows) == 1)
            print_heading(call, &link);
        if (!call->json)
            print_row(media[i], row);
    }
    return true;
}

static void print_end(const struct bench_call *call, json_t *rows)
{
    const double ping_us = (double)call->session.ping_ns / 1e3;

    if (call->json)
        cli_print_json(json_pack("{sb ss so? sO}", "poll", call->settings.poll, "latency_until",
                                 call->to ? "receipt" : "arrival", "ping_us",
                                 call->to ? json_real(ping_us) : NULL, "media", rows));
    else if (call->to)
        printf("\nThe hosts share no clock, so these times include the payload's check and a\n"
               "receipt's way back. A round trip on the receipts' connection takes %.1f us.\n",
               ping_us);
}

static int send_and_report(struct bench_call *call)
{
    const struct transport *transport = &call->transport;
    char *options = transport_options(transport);
    json_t *rows = json_array();
    bool worked = options && (!call->to || bench_session_connect(&call->session, call->to));

    call->settings.options = options;
    if (transport->node || call->to)
        call->settings.node = transport->node ? transport->node : call->session.node;
    worked = worked && measure_all(call, rows);
    if (worked)
        print_end(call, rows);
    bench_session_close(&call->session);
    json_decref(rows);
    free(options);
    return worked ? CLI_OK : cli_fail("%s", weft_last_error());
}

static int serve(const struct bench_call *call)
{
    uint16_t port;
    const int listener = bench_session_listen(call->listen, &port);

    if (listener < 0)
        return cli_fail("%s", weft_last_error());
    cli_note("waiting for 'weft bench --to' on port %u", port);
    const bool served = bench_session_serve(listener, &call->settings, &call->transport);
    close(listener);
    return served ? CLI_OK : cli_fail("%s", weft_last_error());
}

static int run(int argc, char **argv)
{
    struct bench_call call = {.settings = bench_defaults(), .session = {.oob = -1}};

    if (parse(argc, argv, &call) != CLI_OK)
        return CLI_USAGE;
    call.settings.stopping = cli_stopping;
    cli_catch_signals_and_hangup();
    transport_prepare_to_send();
    return call.listen ? serve(&call) : send_and_report(&call);
}

const struct command command_bench = {
    .name = "bench",
    .summary = "measure throughput and latency here, or between two hosts",
    .help = help,
    .run = run,
};

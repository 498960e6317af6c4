/*
 * The media benchmark, behind `weft bench` and mxlbench. It measures the throughput, CPU use and
 * latency of any library that has the MXL ABI. It links to no symbol that only Weft's libraries
 * export, so the same mxlbench binary also runs on the MXL SDK.
 *
 * Each case runs in child processes: one initiator and one or more targets, each with its own
 * domain. A "message" is what one transfer call sends: a grain, a range of slices or a block of
 * audio.
 */
#pragma once

#include <jansson.h>
#include <weft/fabrics.h>

#include "base/stop.h"

enum {
    BENCH_MIN_HEIGHT = 10, /* so that a tenth of a frame has a line */
    BENCH_MAX_WIDTH = 7680,
    BENCH_MAX_HEIGHT = 4320,
    BENCH_MAX_MS = 60000,
    BENCH_MAX_TARGETS = 16,
    BENCH_MAX_FLOWS = 200,
};

enum bench_media {
    BENCH_VIDEO,
    BENCH_DATA,
    BENCH_AUDIO,
};

enum bench_metric {
    BENCH_THROUGHPUT,
    BENCH_LATENCY,
    BENCH_LOCAL, /* open, commit and read in one thread, with no fabric */
};

struct bench_case {
    const char *name;
    enum bench_metric metric;
    enum bench_media media;
    unsigned parts;    /* messages per grain */
    unsigned channels; /* for audio cases */
};

/* All the cases. The last entry has no name. */
extern const struct bench_case bench_cases[];

/* Returns the case of that name, or NULL. */
const struct bench_case *bench_find(const char *name);

struct bench_settings {
    mxlFabricsProvider provider;
    const char *node, *options; /* for the set-up calls; either may be NULL */
    const char *folder;         /* in which to make the domains */
    uint32_t width, height;
    uint64_t duration_ns;
    uint64_t depth;          /* messages queued before waiting for them */
    uint64_t targets, flows; /* each message goes on every flow, to every target */
    bool poll;
    bool spoil; /* corrupt one byte, to show that the check fails the run */
    stop_check stopping;
};

static inline bool bench_size_fits(uint64_t width, uint64_t height)
{
    return width > 0 && width <= BENCH_MAX_WIDTH && height >= BENCH_MIN_HEIGHT &&
           height <= BENCH_MAX_HEIGHT;
}

/* The default is one 1080p flow to one target on loopback, for 1 s. The caller sets `stopping`. */
struct bench_settings bench_defaults(void);

/*
 * Runs one case on this host. Returns an object with "messages", "message_bytes", "figures" and
 * "libfabric", or with "error" if the run failed. `link` receives the status of the initiator's
 * first link, and is zeroed if the library is not Weft. This function and the two below fork, so
 * call them while the process has only one thread.
 */
json_t *bench_run(const struct bench_case *test, const struct bench_settings *settings,
                  weft_link_status *link);

/* Like bench_run(), but the one target runs on the server at the other end of the socket `oob`. */
json_t *bench_run_client(const struct bench_case *test, const struct bench_settings *settings,
                         int oob, weft_link_status *link);

/* Runs that target on the server. Returns an empty object, or one with "error". */
json_t *bench_run_server(const struct bench_case *test, const struct bench_settings *settings,
                         int oob);

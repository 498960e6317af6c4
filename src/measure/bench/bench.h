/*
 * Measures throughput, CPU and latency of any library with the MXL ABI, for `weft bench` and for
 * mxlbench. It links to no name of Weft's, so that one binary runs on any such library.
 *
 * A case runs in child processes, each with a domain of its own. A "message" is one grain, range of
 * slices or block of audio.
 */
#ifndef WEFT_MEDIA_BENCH_H
#define WEFT_MEDIA_BENCH_H

#include <jansson.h>
#include <weft/fabrics.h>

#include "base/stop.h"

enum {
    BENCH_LEAST_HEIGHT = 10, /* so that a tenth of a frame has a line */
    BENCH_MOST_WIDTH = 7680,
    BENCH_MOST_HEIGHT = 4320,
    BENCH_MOST_MS = 60000,
    BENCH_MOST_TARGETS = 16,
    BENCH_MOST_FLOWS = 200,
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
    unsigned parts;    /* messages a grain */
    unsigned channels; /* of audio */
};

/* Ends with a case that has no name. */
extern const struct bench_case bench_cases[];

/* NULL if there is none of that name. */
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
    bool spoil; /* one byte, so that the run must fail */
    stop_check stopping;
};

static inline bool bench_size_fits(uint64_t width, uint64_t height)
{
    return width > 0 && width <= BENCH_MOST_WIDTH && height >= BENCH_LEAST_HEIGHT &&
           height <= BENCH_MOST_HEIGHT;
}

/* 1080p on loopback, one flow to one target, for a second. The caller sets `stopping`. */
struct bench_settings bench_defaults(void);

/*
 * Both return "messages", "message_bytes", "figures" and "libfabric", or else "error". `link` gets
 * the initiator's view of its first link, and stays zeroed on a library that is not Weft. Call them
 * while the process has one thread.
 */
json_t *bench_run(const struct bench_case *test, const struct bench_settings *settings,
                  weft_link_status *link);

/* The same, with one target, which is on the host at the other end of the socket `line`. */
json_t *bench_run_near(const struct bench_case *test, const struct bench_settings *settings,
                       int line, weft_link_status *link);

/* That target. Returns an empty object, or one with "error". */
json_t *bench_run_far(const struct bench_case *test, const struct bench_settings *settings,
                      int line);

#endif

/*
 * The test fixture: an initiator and a target in one thread, each with a domain of its own. Each is
 * called a side. Any failure here ends the test.
 */
#pragma once

#include "support/status.h"

#include <weft/fabrics.h>

#include "base/clock.h"
#include "fabrics/content.h"

#define ALL MXL_GRAIN_VALID_SLICES_ALL
#define INVALID MXL_GRAIN_FLAG_INVALID

/* Repeats its body until the condition holds. */
#define UNTIL(condition)                                                                           \
    for (const uint64_t since_ = clock_now_ns(); !(condition);                                     \
         fixture_check_time(since_, #condition))
void fixture_check_time(uint64_t since, const char *awaited);

struct side {
    struct format format;
    const char *domain;
    const char *node, *service; /* for the next set-up; the node is WEFT_TEST_NODE or 127.0.0.1 */
    mxlInstance instance;
    mxlFlowWriter writer;
    mxlFlowReader reader;
    mxlFlowConfigInfo config;
    mxlFabricsInstance fabrics;
    mxlFabricsInitiator initiator;
    mxlFabricsTarget target;
    mxlFabricsTargetInfo info; /* what initiators are given */
};

struct arrived {
    uint64_t index;
    size_t count;
};

/* Sides are closed when the program ends. */
struct side *side_open(struct format format);

/* The direct paths, unless WEFT_DIRECT=0; and libfabric's own. */
#define LOCAL_PROVIDERS                                                                            \
    {                                                                                              \
        "tcp", "shm", "ofi:tcp", "ofi:shm"                                                         \
    }

/*
 * `provider` may be "" or one of those. `options` is JSON members to add, such as "\"cqDepth\":8",
 * or "".
 */
mxlStatus side_try_listen(struct side *side, const char *provider, const char *options);
mxlStatus side_try_dial(struct side *side, const char *provider, const char *options);
void side_stop(struct side *side); /* destroys its target and initiator */

struct side *target_open(struct format format, const char *provider, const char *options);
struct side *source_open(struct format format, const char *provider, const char *options);

/* Sets a member of the target's info, such as "weft.port", to JSON text; NULL removes it. */
void edit_info(struct side *target, const char *path, const char *value);
char *info_text(mxlFabricsTargetInfo info); /* for the caller to free */

/* Adds the target, and runs both until they are connected. */
void join(struct side *source, struct side *target);
void reconnect(struct side *source, struct side *target);

/* Runs both until progress fails, and returns how. */
mxlStatus await_refusal(struct side *source, struct side *target);

/* Fills slices with their grain's own content, and commits up to their end. */
void write_slices(struct side *side, uint64_t index, uint16_t start, uint16_t end);
void send_grain(struct side *source, uint64_t index); /* writes it whole, and transfers it */
void send_samples(struct side *source, uint64_t end, size_t count);

mxlStatus progress(struct side *source);

/* Reads once, and commits what has come, as a mirror usually does. */
bool try_receive(struct side *target, struct arrived *arrived);
struct arrived receive(struct side *source, struct side *target);

/* What a reader sees of a grain, whose good slices must be right. */
mxlGrainInfo look(struct side *side, uint64_t index);
void assert_whole(struct side *side, uint64_t index);
struct tally listen_to(struct side *side, uint64_t end, size_t count);

/* Sends two laps of the ring, and checks every byte. Returns the next index. */
uint64_t stream(struct side *source, struct side *target, uint64_t first);

weft_link_status sender_status(struct side *source, struct side *target);
weft_link_status target_status(struct side *target);

/* From now on the log is kept, for log_count to search. */
void log_capture(weft_log_level level);
unsigned log_count(const char *part);
/* The first is logged, and then at most one a second. */
void assert_refusals_are_logged_sparingly(void);

/* What state a flow or a link is in, and why: how that is judged, worded and logged. */
#ifndef WEFT_SERVICE_CONDITION_H
#define WEFT_SERVICE_CONDITION_H

#include "client/flow_info.h"
#include "service/loop.h"
#include "service/workers.h"

enum state {
    STATE_UNKNOWN, /* nothing to say; never shown */
    STATE_LIVE,
    STATE_IDLE,
    STATE_CONNECTING,
    STATE_REFUSED,
    STATE_FAILED,
    STATE_COUNT,
};

struct condition {
    enum state state;
    char reason[512]; /* printable */
};

const char *state_name(enum state state);

/* Returns false, so that a function can fail with it. */
bool condition_set(struct condition *condition, enum state state, const char *format, ...)
    PRINTF_LIKE(3, 4);

/* As the members "state" and "reason". A state that this release lacks reads as failed. */
json_t *condition_json(const struct condition *condition);
void condition_read(struct condition *condition, const json_t *object);

/* Whether `then` is within `lately_ns` and two commits of the flow from `now`. 0 is never. */
bool is_lately(uint64_t then, uint64_t now, uint64_t lately_ns, const struct flow_info *format);

/*
 * Judges a link by what crossed it, and otherwise by what is known of its `source` and, if not
 * NULL, by the `hindrance` that the control path has found.
 */
void condition_of_link(struct condition *condition, const struct link_sample *sample,
                       const struct flow_info *format, const struct condition *source,
                       const struct condition *hindrance, uint64_t now);

/* What has been logged of one subject. Start it zeroed. */
struct journal {
    enum state told, latest;
    uint64_t since; /* when `latest` began */
};

/* True once for each state that lasts. Passing states and changing reasons make no lines. */
bool journal_is_due(struct journal *journal, enum state state, uint64_t now);

/* Whether its subject is idle, and that has been told. */
static inline bool journal_is_idle(const struct journal *journal)
{
    return journal->latest == STATE_IDLE && journal->told == STATE_IDLE;
}

/* Logs the condition of the flow `id`, if that is due. `whither` is such as "from URL". */
void journal_note(struct journal *journal, const struct loop *loop, const char *id,
                  const char *label, const char *whither, const struct condition *condition);

#endif

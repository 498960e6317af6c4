/* The five states, and the evidence that each needs. */
#include "service/condition.h"

#include <stdarg.h>

#include "base/members.h"

/* How long a state must last to be logged. */
#define LASTING_NS (500 * NS_PER_MS)

static const char *const names[STATE_COUNT] = {"",           "live",    "source idle",
                                               "connecting", "refused", "failed"};

const char *state_name(enum state state)
{
    return names[state];
}

bool condition_set(struct condition *condition, enum state state, const char *format, ...)
{
    char raw[sizeof condition->reason];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(raw, sizeof raw, format, arguments);
    va_end(arguments);
    condition->state = state;
    text_printable(condition->reason, sizeof condition->reason, raw);
    return false;
}

json_t *condition_json(const struct condition *condition)
{
    return json_pack("{ss ss}", "state", names[condition->state], "reason", condition->reason);
}

void condition_read(struct condition *condition, const json_t *object)
{
    enum state state = STATE_LIVE;

    while (state < STATE_FAILED && strcmp(names[state], text_of(object, "state")) != 0)
        state++;
    condition_set(condition, state, "%s", text_of(object, "reason"));
}

bool is_lately(uint64_t then, uint64_t now, uint64_t lately_ns, const struct flow_info *format)
{
    if (then == 0 || now <= then + lately_ns)
        return then != 0;
    return now - then - lately_ns <= flow_two_commits_ns(format);
}

void condition_of_link(struct condition *condition, const struct link_sample *sample,
                       const struct flow_info *format, const struct condition *source,
                       const struct condition *hindrance, uint64_t now)
{
    const weft_link_status *status = &sample->status;
    const bool is_up = status->state == WEFT_LINK_CONNECTED;
    const uint64_t lately = source->state == STATE_LIVE ? LINK_LATELY_NS : SOURCE_LATELY_NS;

    if (is_up && is_lately(sample->media_at, now, lately, format))
        *condition = (struct condition){.state = STATE_LIVE};
    else if (status->state == WEFT_LINK_REFUSED)
        condition_set(condition, STATE_REFUSED, "%s", status->reason);
    else if (hindrance)
        *condition = *hindrance;
    else if (!is_up)
        condition_set(condition, STATE_CONNECTING, "%s",
                      *status->reason ? status->reason : "the link is not up yet");
    else if (source->state != STATE_LIVE)
        *condition = *source;
    else if (is_lately(sample->flagged_at, now, lately, format))
        condition_set(condition, STATE_IDLE, "all that comes is flagged invalid");
    else
        condition_set(condition, STATE_CONNECTING, "the source is live, but no media gets across");
}

bool journal_is_due(struct journal *journal, enum state state, uint64_t now)
{
    if (state != journal->latest) {
        journal->latest = state;
        journal->since = now;
    }
    if (state == journal->told || now - journal->since < LASTING_NS)
        return false;
    journal->told = state;
    return true;
}

void journal_note(struct journal *journal, const struct loop *loop, const char *id,
                  const char *label, const char *whither, const struct condition *condition)
{
    if (journal_is_due(journal, condition->state, loop->now))
        loop->say("flow %s (%s) %s: %s%s%s", id, label, whither, names[condition->state],
                  *condition->reason ? ": " : "", condition->reason);
}

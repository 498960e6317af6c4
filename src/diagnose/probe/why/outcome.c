/*
 * Follows one process's calls to their end. MPI libraries try many things that fail harmlessly:
 * they ask for FI_HMEM and then do without, or look for providers that the host lacks. A failure
 * counts only if the program failed too, and nothing after it made up for it.
 */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "base/json_fields.h"
#include "base/util.h"
#include "diagnose/probe/discovery.h"
#include "diagnose/probe/why/program.h"

/* The last step of each kind, or NULL. */
struct last_steps {
    const json_t *getinfo; /* since the last fi_enable, and not a mere look for one provider */
    const json_t *failure; /* since then too, of another call, which did not succeed later */
    const json_t *offer;   /* a call of fi_getinfo that succeeded */
    const json_t *fabric;
};

/* Returns the step that offered the provider which the call names, or NULL. */
static const json_t *picked_from(const json_t *steps, const json_t *call)
{
    const char *provider = text_or_null(call, "provider");
    const json_t *step, *offer;
    size_t i, j;

    json_array_foreach (provider ? steps : NULL, i, step)
        json_array_foreach (json_object_get(step, "offer"), j, offer)
            if (discovery_matches(json_string_value(offer), provider))
                return step;
    return NULL;
}

/*
 * Open MPI asks for efa and usnic by name, just to see whether they are there. MPICH also names a
 * provider, but one that it has picked from an earlier answer, and that it cannot do without.
 */
static bool only_looks(const json_t *steps, const json_t *call, bool succeeded)
{
    const json_t *step;
    size_t i;

    if (!json_object_get(call, "provider") || !step_failed(call) || picked_from(steps, call))
        return false;
    json_array_foreach (steps, i, step)
        if (step_is(step, "fi_getinfo") && !json_object_get(step, "provider"))
            return true;
    return succeeded;
}

static struct last_steps find_last(const json_t *steps, bool succeeded)
{
    struct last_steps last = {0};
    const json_t *step;
    size_t i;

    json_array_foreach (steps, i, step) {
        if (step_is(step, "fi_getinfo")) {
            last.getinfo = only_looks(steps, step, succeeded) ? last.getinfo : step;
            last.offer = step_succeeded(step) ? step : last.offer;
        } else if (step_failed(step)) {
            last.failure = step;
        } else if (step_is(step, "fi_enable") && step_succeeded(step)) {
            last.getinfo = last.failure = NULL;
        } else if (step_is(step, text_of(last.failure, "call"))) {
            last.failure = NULL;
        }
        last.fabric = step_is(step, "fi_fabric") ? step : last.fabric;
    }
    return last;
}

/* Open MPI's variable for a framework names components to use, or after ^ those to leave out. */
static bool allows(const char *selection, const char *component)
{
    return !selection || !*selection || (*selection == '^') == !strstr(selection, component);
}

/* Open MPI has other transports, to which it falls back unless it is told to use libfabric. */
static bool has_other_transports(const json_t *getinfo)
{
    const char *pml = step_setting(getinfo, "OMPI_MCA_pml"),
               *btl = step_setting(getinfo, "OMPI_MCA_btl");

    return json_object_get(getinfo, "open_mpi") && (allows(pml, "ob1") || allows(pml, "ucx")) &&
           !(btl && *btl != '^' && strstr(btl, "ofi"));
}

static json_t *find_cause(const struct replayer *replayer, const json_t *steps, bool succeeded,
                          json_t *calls)
{
    const json_t *final = json_array_get(steps, json_array_size(steps) - 1);
    const struct last_steps last = find_last(steps, succeeded);
    json_t *cause = NULL;

    /* A program that got nothing at all, and fell back, leaves its user asking why. */
    if (succeeded)
        return !last.offer && last.getinfo && step_failed(last.getinfo)
                   ? cause_of_no_offer(replayer, last.getinfo, NULL, calls)
                   : NULL;
    if (step_is(final, "more"))
        return NULL;
    if (final && !json_object_get(final, "status"))
        return cause_of_failure(final, last.offer);
    if (last.failure)
        cause = cause_of_failure(last.failure, last.offer);
    else if (step_failed(last.getinfo))
        cause = cause_of_no_offer(replayer, last.getinfo, picked_from(steps, last.getinfo), calls);
    else if (last.getinfo && !last.fabric)
        cause = cause_of_no_choice(replayer, last.getinfo, calls);
    if (has_other_transports(last.getinfo ? last.getinfo : last.offer))
        cause_set_certainty(cause, CERTAINTY_SUSPECT);
    return cause;
}

/* Those that were open when the last was enabled. Some programs open and close one as a trial. */
static json_t *endpoints_of(const json_t *steps)
{
    json_t *open = json_array(), *kept = json_array(), *item;
    const json_t *step;
    size_t i, j;

    json_array_foreach (steps, i, step) {
        json_t *endpoint = json_pack("{s:s, s:s}", "provider", text_of(step, "provider"), "domain",
                                     text_of(step, "domain"));
        if (step_is(step, "fi_close"))
            json_array_remove(open, json_index_of(open, endpoint));
        if (step_is(step, "fi_enable") && step_succeeded(step)) {
            json_array_append(open, endpoint);
            json_array_clear(kept);
            json_array_foreach (open, j, item)
                json_append_distinct(kept, json_incref(item));
        }
        json_decref(endpoint);
    }
    json_decref(open);
    return kept;
}

/* Four digits for each finished step, so that one rank's trail can be the start of another's. */
static json_t *trail_of(const json_t *steps)
{
    static const char *const keys[] = {"call", "provider", "caps", "status", "setting", "offer"};
    char trail[4 * 64 + 1] = "";
    const json_t *step;
    size_t i, used = 0;

    json_array_foreach (steps, i, step) {
        uint64_t hash = HASH_START;
        if (used + 1 == sizeof trail || !json_object_get(step, "status") ||
            step_is(step, "fi_close"))
            continue;
        for (size_t k = 0; k < COUNT_OF(keys); k++) {
            char *text = json_dumps(json_object_get(step, keys[k]), JSON_ENCODE_ANY);
            hash = text ? hash_more(hash, text, strlen(text)) : hash;
            free(text);
        }
        used += (size_t)snprintf(trail + used, 5, "%04" PRIx64, hash >> 48);
    }
    return json_string(trail);
}

bool outcome_add_call(json_t *calls, json_t *call)
{
    if (json_array_size(calls) < MOST_EXPLAINED)
        json_append_distinct(calls, json_incref(call));
    return json_has(calls, call);
}

/* Returns false if there are more calls than can be explained. */
static bool explain_others(const struct replayer *replayer, const json_t *steps, bool failures_too,
                           json_t *calls)
{
    json_t *wanted = json_array(), *step;
    bool fits = true;
    size_t i;

    json_array_foreach (steps, i, step)
        if (step_is(step, "fi_getinfo") &&
            (step_succeeded(step) || (failures_too && step_failed(step))))
            json_append_distinct(wanted, json_incref(step));
    for (i = 0; fits && i < json_array_size(wanted); i++) {
        if (i % REPLAYS_AT_ONCE == 0)
            replay_ahead(replayer, wanted, i);
        json_t *call = replay(replayer, json_array_get(wanted, i), NULL);
        fits = !call || outcome_add_call(calls, call);
        json_decref(call);
    }
    json_decref(wanted);
    return fits;
}

json_t *outcome_of(const struct replayer *replayer, const json_t *steps, bool succeeded,
                   enum why_detail detail)
{
    json_t *calls = json_array(), *failures = json_array(), *offers = json_array(), *offer;
    json_t *cause = find_cause(replayer, steps, succeeded, calls);
    bool complete = true, called = false;
    const json_t *step;
    size_t i, j;

    if (detail == WHY_ALL || (detail == WHY_SUCCESSES && json_array_size(calls) == 0))
        complete = explain_others(replayer, steps, detail == WHY_ALL, calls);
    json_array_foreach (steps, i, step) {
        called |= !step_is(step, "load");
        complete &= !step_is(step, "more");
        json_array_foreach (json_object_get(step, "offer"), j, offer)
            json_append_distinct(offers, json_incref(offer));
        if (detail == WHY_ALL && step_failed(step) && !step_is(step, "fi_getinfo"))
            json_array_append_new(failures, cause_of_failure(step, NULL));
    }
    return json_pack("{s:b, s:b, s:s, s:o, s:o, s:o, s:o, s:o, s:o*}", "called", called, "complete",
                     complete, "library", text_of(json_array_get(steps, 0), "library"), "trail",
                     trail_of(steps), "endpoints", endpoints_of(steps), "offers", offers, "calls",
                     calls, "failures", failures, "cause", cause);
}

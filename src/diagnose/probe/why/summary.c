/* Merges the outcomes of a job's processes into one report, which docs/probing.md describes. */
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

#include "base/json_fields.h"
#include "base/util.h"
#include "diagnose/probe/why/program.h"

/* Adds `nodes` to the item of `items` that has the same `first` and `second`, or to a new one. */
static json_t *merge(json_t *items, const json_t *wanted, const char *first, const char *second,
                     json_t *nodes)
{
    json_t *item;
    size_t i;

    json_array_foreach (items, i, item) {
        if (json_equal(json_object_get(item, first), json_object_get(wanted, first)) &&
            json_equal(json_object_get(item, second), json_object_get(wanted, second))) {
            json_array_extend(json_object_get(item, "nodes"), nodes);
            return item;
        }
    }
    item = json_deep_copy(wanted);
    json_object_set_new(item, "nodes", json_copy(nodes));
    json_array_append_new(items, item);
    return item;
}

static json_t *nodes_with(const json_t *state, const char *key)
{
    json_t *nodes = json_array();
    const json_t *process;
    const char *name;

    json_object_foreach (json_object_get(state, "processes"), name, process)
        if (strcmp(text_of(process, "outcome"), key) == 0)
            json_array_append_new(nodes,
                                  json_pack("{s:O, s:s}", "rank", json_object_get(process, "rank"),
                                            "name", text_of(process, "name")));
    return nodes;
}

/* Whether another process did all the same and went on. This one was then merely cut short. */
static bool is_overtaken(json_t *outcomes, const json_t *outcome)
{
    const char *trail = text_of(outcome, "trail"), *key;
    const json_t *other;

    json_object_foreach (outcomes, key, other)
        if (strlen(text_of(other, "trail")) > strlen(trail) &&
            strncmp(text_of(other, "trail"), trail, strlen(trail)) == 0)
            return true;
    return false;
}

/* Returns the keys of the outcomes, starting with the one that got furthest. */
static json_t *furthest_first(json_t *outcomes)
{
    json_t *keys = json_array();
    const json_t *outcome;
    const char *key;

    json_object_foreach (outcomes, key, outcome) {
        size_t i = 0;
        while (i < json_array_size(keys) &&
               strlen(text_of(json_object_get(outcomes, json_string_value(json_array_get(keys, i))),
                              "trail")) >= strlen(text_of(outcome, "trail")))
            i++;
        json_array_insert_new(keys, i, json_string(key));
    }
    return keys;
}

static void add_calls(json_t *report, const json_t *outcome)
{
    json_t *calls = json_object_get(report, "calls"), *call;
    size_t i;

    json_array_foreach (json_object_get(outcome, "calls"), i, call) {
        json_t *copy = json_copy(call);
        if (json_array_size(calls) == 0)
            json_object_set(report, "libfabric", json_object_get(call, "libfabric"));
        json_object_del(copy, "libfabric");
        if (!outcome_add_call(calls, copy))
            json_object_set_new(report, "complete", json_false());
        json_decref(copy);
    }
}

/* `causes` has an array for each certainty. */
static void add_outcome(json_t *report, const json_t *state, const char *key, const json_t *causes)
{
    json_t *outcomes = json_object_get(state, "outcomes"), *nodes = nodes_with(state, key), *item;
    const json_t *outcome = json_object_get(outcomes, key),
                 *cause = json_object_get(outcome, "cause");
    const bool overtaken = is_overtaken(outcomes, outcome);
    size_t i;

    if (!json_object_get(report, "libfabric"))
        json_object_set_new(
            report, "libfabric",
            json_pack("{s:n, s:s}", "version", "path", text_of(outcome, "library")));
    if (flag_of(outcome, "called"))
        json_array_extend(json_object_get(report, "nodes"), nodes);
    if (!flag_of(outcome, "complete"))
        json_object_set_new(report, "complete", json_false());
    json_array_foreach (json_object_get(outcome, "endpoints"), i, item)
        merge(json_object_get(report, "endpoints"), item, "provider", "domain", nodes);
    json_array_foreach (json_object_get(outcome, "failures"), i, item)
        merge(json_object_get(report, "failures"), item, "call", "text", nodes);
    json_array_foreach (json_object_get(outcome, "offers"), i, item)
        json_append_distinct(json_object_get(report, "offers"), json_incref(item));

    /* A rank can crash in a call that the others got past. */
    const uint64_t certainty = MIN(count_in(cause, "certainty"), CERTAINTY_FULL);
    if (cause && (!overtaken || certainty == CERTAINTY_STALLED))
        json_object_del(merge(json_array_get(causes, certainty), cause, "call", "text", nodes),
                        "certainty");
    if (!overtaken || !cause)
        add_calls(report, outcome);
    json_decref(nodes);
}

static bool has_provider(const json_t *outcome, const char *provider)
{
    const json_t *endpoint;
    size_t i;

    json_array_foreach (json_object_get(outcome, "endpoints"), i, endpoint)
        if (strcmp(text_of(endpoint, "provider"), provider) == 0)
            return true;
    return false;
}

/* Ranks on different providers each set up without an error, and then cannot reach each other. */
static json_t *find_disagreement(const json_t *state)
{
    json_t *outcomes = json_object_get(state, "outcomes");
    const json_t *one, *other;
    const char *key, *other_key;

    json_object_foreach (outcomes, key, one) {
        const char *mine =
            text_of(json_array_get(json_object_get(one, "endpoints"), 0), "provider");
        json_object_foreach (outcomes, other_key, other) {
            const char *theirs =
                text_of(json_array_get(json_object_get(other, "endpoints"), 0), "provider");
            if (strcmp(mine, theirs) >= 0 || !*mine || has_provider(one, theirs) ||
                has_provider(other, mine))
                continue;
            return json_pack(
                "{s:s, s:o, s:[], s:[]}", "call", "fi_enable", "text",
                json_sprintf("the ranks chose different providers, %s and %s", mine, theirs),
                "details", "nodes");
        }
    }
    return NULL;
}

static void add_ending(json_t *report, const json_t *state)
{
    bool running = false;
    const json_t *item;
    const char *rank;
    int status = 0;

    /* An exit status tells more than a signal, which may be the launcher's answer to it. */
    json_object_foreach (json_object_get(state, "ranks"), rank, item) {
        running |= json_is_null(item);
        if (json_integer_value(item) != 0 && (status == 0 || WIFSIGNALED(status)))
            status = (int)json_integer_value(item);
    }
    json_object_set_new(report, "outcome",
                        json_string(status    ? "failed"
                                    : running ? "unfinished"
                                              : "succeeded"));
    if (WIFSIGNALED(status))
        json_object_set_new(report, "signal", json_integer(WTERMSIG(status)));
    else if (status)
        json_object_set_new(report, "exit_status", json_integer(WEXITSTATUS(status)));
}

json_t *summary_of(const json_t *state)
{
    json_t *report =
        json_pack("{s:[], s:[], s:[], s:[], s:[], s:[], s:[], s:b}", "causes", "suspects",
                  "endpoints", "offers", "nodes", "failures", "calls", "complete", true);
    json_t *keys = furthest_first(json_object_get(state, "outcomes")), *causes = json_array(), *key;
    size_t i, best = CERTAINTY_FULL;

    for (i = 0; i < CERTAINTY_COUNT; i++)
        json_array_append_new(causes, json_array());
    add_ending(report, state);
    json_array_foreach (keys, i, key)
        add_outcome(report, state, json_string_value(key), causes);
    if (strcmp(text_of(report, "outcome"), "succeeded") != 0)
        json_array_insert_new(json_array_get(causes, CERTAINTY_FULL), 0, find_disagreement(state));

    while (best > CERTAINTY_SUSPECT && json_array_size(json_array_get(causes, best)) == 0)
        best--;
    if (best > CERTAINTY_SUSPECT)
        json_object_set(report, "causes", json_array_get(causes, best));
    /* The launcher may have cut a call short because a suspect stopped another rank. */
    if (best <= CERTAINTY_STALLED)
        json_object_set(report, "suspects", json_array_get(causes, CERTAINTY_SUSPECT));
    json_decref(causes);
    json_decref(keys);
    return report;
}

/* Writes the report of `weft why`, as text or as JSON. */
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/file.h"
#include "base/json_fields.h"
#include "diagnose/probe/report.h"
#include "diagnose/probe/why/why.h"

enum {
    MOST_HOSTS_NAMED = 8
};

static int by_number(const void *a, const void *b)
{
    const uint64_t first = *(const uint64_t *)a, second = *(const uint64_t *)b;

    return (first > second) - (first < second);
}

/* Such as "ranks 0-3, 8 on ", or nothing for a program without a launcher. */
static void print_ranks(const json_t *nodes, FILE *out)
{
    uint64_t *ranks = calloc(json_array_size(nodes) + 1, sizeof *ranks);
    const json_t *node;
    size_t i, count = 0;

    json_array_foreach (ranks ? nodes : NULL, i, node)
        if (json_is_integer(json_object_get(node, "rank")))
            ranks[count++] = count_in(node, "rank");
    if (count > 0) {
        qsort(ranks, count, sizeof *ranks, by_number);
        fputs(ranks[0] == ranks[count - 1] ? "rank " : "ranks ", out);
    }
    for (size_t first = 0, last = 0; first < count; first = ++last) {
        while (last + 1 < count && ranks[last + 1] - ranks[last] <= 1)
            last++;
        fprintf(out, "%ju", (uintmax_t)ranks[first]);
        if (ranks[last] > ranks[first])
            fprintf(out, "-%ju", (uintmax_t)ranks[last]);
        fputs(last + 1 < count ? ", " : " ", out);
    }
    free(ranks);
}

static void print_nodes(const json_t *nodes, FILE *out)
{
    json_t *hosts = json_object();
    const json_t *node;
    size_t i;

    print_ranks(nodes, out);
    json_array_foreach (nodes, i, node) {
        if (json_object_get(hosts, text_of(node, "name")))
            continue;
        if (json_object_size(hosts) < MOST_HOSTS_NAMED)
            fprintf(out, "%s%s", i ? ", " : "on ", text_of(node, "name"));
        json_object_set_new(hosts, text_of(node, "name"), json_true());
    }
    if (json_object_size(hosts) > MOST_HOSTS_NAMED)
        fprintf(out, " and %zu more", json_object_size(hosts) - MOST_HOSTS_NAMED);
    json_decref(hosts);
}

static void print_texts(const json_t *texts, const char *indent, FILE *out)
{
    const json_t *text;
    size_t i;

    json_array_foreach (texts, i, text)
        fprintf(out, "%s%s\n", indent, json_string_value(text));
}

static void print_causes(const json_t *causes, const char *label, FILE *out)
{
    const json_t *cause;
    size_t i;

    json_array_foreach (causes, i, cause) {
        fprintf(out, "%s: %s\n", label, text_of(cause, "text"));
        if (json_array_size(json_object_get(cause, "nodes")) > 0) {
            fprintf(out, "    at %s, ", text_of(cause, "call"));
            print_nodes(json_object_get(cause, "nodes"), out);
            fputc('\n', out);
        }
        print_texts(json_object_get(cause, "details"), "    ", out);
    }
}

static void print_ending(const json_t *report, FILE *out)
{
    const char *outcome = text_of(report, "outcome");

    if (strcmp(outcome, "succeeded") == 0)
        fputs("The program succeeded.", out);
    else if (strcmp(outcome, "unfinished") == 0)
        fputs("The job was killed, or is still running.", out);
    else if (json_object_get(report, "signal"))
        fprintf(out, "The program was ended by a signal (%s).",
                strsignal((int)count_in(report, "signal")));
    else
        fprintf(out, "The program failed with status %d.", (int)count_in(report, "exit_status"));
    if (strcmp(outcome, "succeeded") != 0 &&
        json_array_size(json_object_get(report, "nodes")) > 0 &&
        json_array_size(json_object_get(report, "causes")) +
                json_array_size(json_object_get(report, "suspects")) ==
            0)
        fputs(" Nothing in its set-up of libfabric stopped it.", out);
    fputc('\n', out);
}

static void print_endpoints(const json_t *report, FILE *out)
{
    const json_t *endpoints = json_object_get(report, "endpoints"), *item;
    const json_t *offers = json_object_get(report, "offers");
    size_t i;

    json_array_foreach (endpoints, i, item) {
        fprintf(out, "It ended up with %s, domain %s: ", text_of(item, "provider"),
                text_of(item, "domain"));
        print_nodes(json_object_get(item, "nodes"), out);
        fputs(".\n", out);
    }
    if (json_array_size(endpoints) > 0)
        return;
    if (json_array_size(json_object_get(report, "nodes")) == 0) {
        fputs(json_object_get(report, "libfabric") ? "It loaded libfabric, but never called it.\n"
                                                   : "It made no call of fi_getinfo.\n",
              out);
        return;
    }
    fputs("It enabled no endpoint, so it did not use libfabric.", out);
    json_array_foreach (offers, i, item)
        fprintf(out, "%s%s%s", i ? ", " : " It was offered ", json_string_value(item),
                i + 1 == json_array_size(offers) ? "." : "");
    fputc('\n', out);
}

static void print_calls(const json_t *calls, bool numbered, FILE *out)
{
    const json_t *call, *provider;
    size_t i, j;

    json_array_foreach (calls, i, call) {
        if (numbered)
            fprintf(out, "\nCall %zu of %zu of fi_getinfo:\n", i + 1, json_array_size(calls));
        json_array_foreach (json_object_get(call, "providers"), j, provider) {
            json_t *lines = why_lines(provider);
            print_texts(lines, "", out);
            json_decref(lines);
        }
    }
}

static void print_report(const json_t *report, enum why_detail detail, FILE *out)
{
    if (!json_object_get(report, "outcome")) {
        print_calls(json_object_get(report, "calls"), false, out);
        return;
    }
    print_causes(json_object_get(report, "causes"),
                 strcmp(text_of(report, "outcome"), "succeeded") == 0 ? "It did without libfabric"
                                                                      : "Cause",
                 out);
    print_ending(report, out);
    print_endpoints(report, out);
    print_causes(json_object_get(report, "suspects"), "If Open MPI needed libfabric", out);
    print_causes(json_object_get(report, "failures"), "Failed call", out);
    if (detail == WHY_ALL)
        print_calls(json_object_get(report, "calls"), true, out);
    if (!flag_of(report, "complete"))
        fputs("It made more calls than can be explained.\n", out);
}

char *output_format(const json_t *report, const struct why_request *request)
{
    char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);

    if (!out)
        return FAIL(NULL, "there is no memory");
    if (request->json) {
        json_dumpf(report, out, JSON_COMPACT);
        fputc('\n', out);
    } else {
        print_report(report, request->detail, out);
    }
    fclose(out);
    return text;
}

bool output_save(const json_t *report, const struct why_request *request, const char *path)
{
    const mode_t mask = umask(0);
    char target[PATH_MAX];
    struct stat status;

    umask(mask);
    const bool exists = stat(path, &status) == 0;
    if (exists && !S_ISREG(status.st_mode))
        return FAIL(false, "%s is not a regular file, so the report cannot replace it", path);
    char *text = output_format(report, request);
    const bool saved =
        text && file_replace(realpath(path, target) ? target : path, text, strlen(text),
                             exists ? status.st_mode & 0777 : 0666 & ~mask);
    free(text);
    return saved;
}

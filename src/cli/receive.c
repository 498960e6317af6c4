/* weft receive: creates a flow, and fills it with the media from a sender. */
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/util.h"
#include "cli/flow_flags.h"
#include "cli/link_report.h"
#include "replicate/mirror.h"
#include "replicate/target_info.h"

static const char help[] =
    "Usage: weft receive -d DOMAIN -f FLOW.json [OPTION]...\n"
    "\n"
    "Creates a flow, and fills it with the media that 'weft send' or the MXL SDK sends. It\n"
    "prints the target info, which a sender needs to connect, as base64. Treat that as a\n"
    "password. It stays valid if this command is restarted.\n"
    "\n"
    "  -d, --domain DOMAIN      the domain (a folder) in which to create the flow\n"
    "  -t, --target-info FILE   also write the target info to this file, as JSON\n"
    "      --once               exit when a sender disconnects after sending media\n"
    "      --paths MODE         take the flow by several paths: failover, hitless or spread. Give\n"
    "                           -n, -p, -s, -t or --advertise a list, as in -n ADDRESS,ADDRESS\n"
    "      --advertise HOST     the address for senders to use, if this host is behind NAT\n"
    "      --control-port PORT  the TCP port of the handshake (default: a free one)\n"
    "      --cq-depth N         the depth of the completion queue\n" LINK_FLAGS_HELP
    "\n" FLOW_FLAGS_HELP "\n"
    "Example:\n"
    "  weft receive -d /dev/shm/mirror -f camera.json -n 192.0.2.2 -t target.json\n";

enum {
    PATH_LIMIT = 8
};

struct receive_path {
    struct transport transport;
    const char *info_file;
    struct mirror mirror;
    struct link_report report;
};

struct receive_call {
    struct flow_flags flow;
    struct link_flags link;
    const char *info_file;
    size_t path_count;
    struct receive_path paths[PATH_LIMIT];
};

static size_t count_items(const char *list)
{
    size_t count = 1;

    for (; list && *list; list++)
        count += *list == ',';
    return count;
}

/* Cuts a list that lies in argv. Its last item stays, so that a single one serves every path. */
static const char *take_item(const char **list)
{
    char *item = (char *)*list, *comma = item ? strchr(item, ',') : NULL;

    if (comma) {
        *comma = '\0';
        *list = comma + 1;
    }
    return item && *item ? item : NULL;
}

static bool split_paths(struct receive_call *call)
{
    struct transport *lists = &call->link.transport;
    const size_t counts[] = {count_items(call->info_file), count_items(lists->node),
                             count_items(lists->provider), count_items(lists->service),
                             count_items(lists->advertise)};

    if (!transport_is_paths_mode(lists->paths))
        return cli_refuse("--paths must be failover, hitless or spread, not '%s'", lists->paths);
    for (size_t i = 0; i < COUNT_OF(counts); i++)
        call->path_count = MAX(call->path_count, counts[i]);
    if (call->path_count < 2 || call->path_count > PATH_LIMIT)
        return cli_refuse("--paths takes from 2 to %d paths, as in -n ADDRESS,ADDRESS", PATH_LIMIT);
    for (size_t i = 0; i < COUNT_OF(counts); i++)
        if (counts[i] != 1 && counts[i] != call->path_count)
            return cli_refuse("one list has %zu paths, and another has %zu", call->path_count,
                              counts[i]);
    if (call->info_file && counts[0] == 1)
        return cli_refuse("give -t a file for each path, as in -t FILE,FILE");

    for (struct receive_path *path = call->paths; path < call->paths + call->path_count; path++) {
        path->transport = *lists;
        path->transport.node = take_item(&lists->node);
        path->transport.provider = take_item(&lists->provider);
        path->transport.service = take_item(&lists->service);
        path->transport.advertise = take_item(&lists->advertise);
        path->info_file = take_item(&call->info_file);
    }
    return true;
}

static bool find_paths(struct receive_call *call)
{
    call->path_count = 1;
    call->paths[0].transport = call->link.transport;
    call->paths[0].info_file = call->info_file;
    if (call->link.transport.paths && !split_paths(call))
        return false;
    if (!call->link.transport.paths && count_items(call->link.transport.node) > 1)
        return cli_refuse("for several addresses, give --paths failover, hitless or spread");
    for (size_t i = 0; i < call->path_count; i++)
        if (call->paths[i].info_file && call->paths[i].info_file[0] == '@')
            call->paths[i].info_file++;
    return true;
}

static int parse(int argc, char **argv, struct receive_call *call)
{
    const struct cli_flag flags[] = {
        FLOW_FLAGS(call->flow),
        LINK_FLAGS(call->link),
        {"target-info", 't', .text = &call->info_file},
        {"paths", .text = &call->link.transport.paths},
        {"advertise", .text = &call->link.transport.advertise},
        {"control-port", .number = &call->link.transport.control_port, .max = UINT16_MAX},
        {"cq-depth", .number = &call->link.transport.cq_depth, .max = INT32_MAX},
        {0},
    };

    if (!cli_parse(argc, argv, flags) || !flow_flags_finish(&call->flow) || !find_paths(call))
        return CLI_USAGE;
    if (optind < argc)
        return cli_usage("unexpected argument '%s'", argv[optind]);
    if (!call->link.domain)
        return cli_usage("give the domain with -d");
    if (!call->flow.file && !call->flow.id)
        return cli_usage("give the flow's definition with -f, or else its --id and its format");
    return CLI_OK;
}

static bool publish(const struct receive_call *call, size_t number, const char *description)
{
    const struct mirror *mirror = &call->paths[number].mirror;
    char *encoded = target_info_encode(mirror->info);

    if (!encoded)
        return false;
    if (call->link.json)
        cli_print_json(json_pack("{ss ss ss ss sI}", "event", "start", "id", mirror->flow->info.id,
                                 "format", description, "target_info", encoded, "target",
                                 (json_int_t)number + 1));
    else
        puts(encoded);
    fflush(stdout);
    free(encoded);
    return true;
}

/*
 * Fails if the flow's files were removed, since media would go on arriving where no reader can open
 * it. It checks once a second. It avoids weft_flow_writer_check(), which can block on another
 * process's lock.
 */
static bool still_has_flow(const char *domain, const char *id, uint64_t *look_at)
{
    if (clock_now_ns() < *look_at)
        return true;
    *look_at = clock_deadline(NS_PER_S);
    return domain_has_flow(domain, id) || FAIL(false, "flow %s in %s has been removed", id, domain);
}

/* Returns the number of arrivals, or -1 on failure. With none, it has slept until there may be. */
static int step_paths(struct receive_call *call)
{
    struct pollfd waits[PATH_LIMIT];
    int arrivals = 0, timeout_ms = STOP_CHECK_MS;

    if (call->path_count == 1)
        return mirror_step(&call->paths[0].mirror, STOP_CHECK_MS);
    for (size_t i = 0; i < call->path_count; i++) {
        const int taken = mirror_step(&call->paths[i].mirror, 0);
        if (taken < 0)
            return -1;
        arrivals += taken;
    }
    for (size_t i = 0; arrivals == 0 && i < call->path_count; i++) {
        int own_ms;
        waits[i] = (struct pollfd){.events = POLLIN};
        if (weft_target_prepare_wait(call->paths[i].mirror.target, &waits[i].fd, &own_ms) !=
            MXL_STATUS_OK)
            return -1;
        timeout_ms = own_ms < 0 ? timeout_ms : MIN(timeout_ms, own_ms);
    }
    if (arrivals == 0)
        poll(waits, call->path_count, timeout_ms);
    return arrivals;
}

/* Returns whether media has come, and every sender has gone. */
static bool report(struct receive_call *call, const struct flow_info *info)
{
    bool has_had_media = false, has_sender = false;

    for (size_t i = 0; i < call->path_count; i++) {
        const weft_link_status status = mirror_status(&call->paths[i].mirror);
        link_report_update(&call->paths[i].report, info, &status);
        has_had_media |= status.transfers > 0;
        has_sender |= status.state != WEFT_LINK_LISTENING;
    }
    return has_had_media && !has_sender;
}

static void report_end(const struct receive_call *call, const struct flow_info *info)
{
    weft_link_status status;

    for (size_t i = 0; i < call->path_count; i++) {
        status = mirror_status(&call->paths[i].mirror);
        link_report_end(&call->paths[i].report, info, &status);
    }
    if (call->path_count > 1 && weft_target_flow_status(call->paths[0].mirror.target, &status,
                                                        sizeof status) == MXL_STATUS_OK)
        link_report_totals(&call->link, info, &status);
}

static bool keep_mirroring(struct receive_call *call, const struct flow_info *info)
{
    uint64_t look_at = clock_deadline(NS_PER_S);
    bool works = true;

    report(call, info);
    while (!cli_stopping()) {
        const int arrivals = step_paths(call);
        works = arrivals >= 0 && still_has_flow(call->link.domain, info->id, &look_at);
        if (!works || (report(call, info) && call->link.once && arrivals == 0))
            break;
    }
    report_end(call, info);
    return works;
}

static bool open_paths(struct receive_call *call, const struct written_flow *flow,
                       mxlFabricsInstance fabrics)
{
    char description[FORMAT_TEXT_SIZE];

    for (size_t i = 0; i < call->path_count; i++) {
        struct receive_path *path = &call->paths[i];
        if (!mirror_open(&path->mirror, flow, fabrics, &path->transport) ||
            (path->info_file && !target_info_save(path->info_file, path->mirror.info)))
            return false;
        link_report_start(&path->report, &call->link, i, call->path_count);
    }
    flow_describe(&flow->info, description);
    cli_note("flow %s in %s is %s", flow->info.id, call->link.domain, description);
    for (size_t i = 0; i < call->path_count; i++)
        if (!publish(call, i, description))
            return false;
    return true;
}

static int receive(struct receive_call *call, json_t *definition)
{
    struct domain domain = {0};
    struct written_flow flow = {0};

    const bool worked = flow_flags_create(&call->flow, definition, "weft receive",
                                          call->link.domain, &domain, &flow) &&
                        domain_open_fabrics(&domain) && open_paths(call, &flow, domain.fabrics) &&
                        keep_mirroring(call, &flow.info);
    const int status = worked ? CLI_OK : cli_fail("%s", weft_last_error());

    for (size_t i = 0; i < call->path_count; i++)
        mirror_close(&call->paths[i].mirror);
    flow_release(&flow);
    domain_close(&domain, !worked);
    return status;
}

static int run(int argc, char **argv)
{
    static struct receive_call call; /* too large for a small stack */

    if (parse(argc, argv, &call) != CLI_OK)
        return CLI_USAGE;
    json_t *definition = flow_flags_definition(&call.flow);
    if (!definition)
        return cli_fail("%s", weft_last_error());
    cli_catch_signals();
    signal(SIGPIPE, SIG_IGN);
    const int status = receive(&call, definition);
    json_decref(definition);
    return status;
}

const struct command command_receive = {
    .name = "receive",
    .summary = "mirror a flow that another host sends",
    .help = help,
    .run = run,
};

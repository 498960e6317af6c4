/* weft receive: creates a flow, and fills it with the media from a sender. */
#include <signal.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/error.h"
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
    "      --advertise HOST     the address for senders to use, if this host is behind NAT\n"
    "      --control-port PORT  the TCP port of the handshake (default: a free one)\n"
    "      --cq-depth N         the depth of the completion queue\n" LINK_FLAGS_HELP
    "\n" FLOW_FLAGS_HELP "\n"
    "Example:\n"
    "  weft receive -d /dev/shm/mirror -f camera.json -n 192.0.2.2 -t target.json\n";

struct receive_call {
    struct flow_flags flow;
    struct link_flags link;
    const char *info_file;
};

static int parse(int argc, char **argv, struct receive_call *call)
{
    const struct cli_flag flags[] = {
        FLOW_FLAGS(call->flow),
        LINK_FLAGS(call->link),
        {"target-info", 't', .text = &call->info_file},
        {"advertise", .text = &call->link.transport.advertise},
        {"control-port", .number = &call->link.transport.control_port, .max = UINT16_MAX},
        {"cq-depth", .number = &call->link.transport.cq_depth, .max = INT32_MAX},
        {0},
    };

    if (!cli_parse(argc, argv, flags) || !flow_flags_finish(&call->flow))
        return CLI_USAGE;
    if (call->info_file && call->info_file[0] == '@')
        call->info_file++;
    if (optind < argc)
        return cli_usage("unexpected argument '%s'", argv[optind]);
    if (!call->link.domain)
        return cli_usage("give the domain with -d");
    if (!call->flow.file && !call->flow.id)
        return cli_usage("give the flow's definition with -f, or else its --id and its format");
    return CLI_OK;
}

static bool publish(const struct receive_call *call, const struct mirror *mirror)
{
    const struct flow_info *info = &mirror->flow->info;
    char description[FORMAT_TEXT_SIZE];

    if (call->info_file && !target_info_save(call->info_file, mirror->info))
        return false;
    char *encoded = target_info_encode(mirror->info);
    if (!encoded)
        return false;
    flow_describe(info, description);
    cli_note("flow %s in %s is %s", info->id, call->link.domain, description);
    if (call->link.json)
        cli_print_json(json_pack("{ss ss ss ss}", "event", "start", "id", info->id, "format",
                                 description, "target_info", encoded));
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

static bool keep_mirroring(const struct receive_call *call, struct mirror *mirror)
{
    const struct flow_info *info = &mirror->flow->info;
    weft_link_status status = mirror_status(mirror);
    struct link_report report;
    uint64_t look_at = clock_deadline(NS_PER_S);
    bool works = true;

    link_report_start(&report, &call->link, 0, 1);
    link_report_update(&report, info, &status);
    while (!cli_stopping()) {
        const int arrivals = mirror_step(mirror, STOP_CHECK_MS);
        works = arrivals >= 0 && still_has_flow(call->link.domain, info->id, &look_at);
        if (!works)
            break;
        status = mirror_status(mirror);
        link_report_update(&report, info, &status);
        if (call->link.once && arrivals == 0 && status.transfers > 0 &&
            status.state == WEFT_LINK_LISTENING)
            break;
    }
    link_report_end(&report, info, &status);
    return works;
}

static int receive(const struct receive_call *call, json_t *definition)
{
    struct domain domain = {0};
    struct written_flow flow = {0};
    struct mirror mirror = {0};

    const bool worked = flow_flags_create(&call->flow, definition, "weft receive",
                                          call->link.domain, &domain, &flow) &&
                        domain_open_fabrics(&domain) &&
                        mirror_open(&mirror, &flow, domain.fabrics, &call->link.transport) &&
                        publish(call, &mirror) && keep_mirroring(call, &mirror);
    const int status = worked ? CLI_OK : cli_fail("%s", weft_last_error());

    mirror_close(&mirror);
    flow_release(&flow);
    domain_close(&domain, !worked);
    return status;
}

static int run(int argc, char **argv)
{
    struct receive_call call = {0};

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

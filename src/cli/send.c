/* weft send: forwards a flow to one or more targets. */
#include <signal.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"
#include "cli/link_report.h"
#include "client/domain.h"
#include "replicate/forwarder.h"
#include "replicate/target_info.h"

static const char help[] =
    "Usage: weft send -d DOMAIN -f FLOW_ID -t BASE64|@FILE... [OPTION]...\n"
    "\n"
    "Sends a flow to one or more targets, which run 'weft receive' or the MXL SDK. Slices and\n"
    "samples are sent as soon as they are committed. It reconnects to a target that restarts,\n"
    "and continues if the flow is removed and created again.\n"
    "\n"
    "  -d, --domain DOMAIN      the domain (a folder) that holds the flow\n"
    "  -f, --flow FLOW_ID       the flow's id\n"
    "  -t, --target-info INFO   the text that a receiver printed, or @FILE; one per target\n"
    "  -w, --wait               do not fail if the flow or an @FILE is not there yet, or if\n"
    "                           every target refuses at first\n"
    "      --once               exit when the flow is removed\n" LINK_FLAGS_HELP "\n"
    "Example:\n"
    "  weft send -d /dev/shm/studio -f 5fbec3b1-1b0f-417d-9059-8b94a47197ed -t @target.json\n";

enum {
    TARGET_LIMIT = 256
};

struct send_target {
    const char *argument;
    mxlFabricsTargetInfo info;
    struct link_report report;
};

struct send_call {
    struct link_flags link;
    const char *id;
    bool wait;
    size_t target_count;
    struct send_target targets[TARGET_LIMIT];
};

static bool take_target(const struct cli_flag *flag, const char *argument)
{
    struct send_call *call = flag->target;

    if (call->target_count == TARGET_LIMIT)
        return cli_refuse("the limit is %d targets", TARGET_LIMIT);
    call->targets[call->target_count++].argument = argument;
    return true;
}

static int parse(int argc, char **argv, struct send_call *call)
{
    const struct cli_flag target = {"target-info", 't', .take = take_target, .target = call};
    const struct cli_flag flags[] = {
        LINK_FLAGS(call->link),
        target,
        {"flow", 'f', .flow_id = &call->id},
        {"wait", 'w', .given = &call->wait},
        {"initiator", .letter = 'i'}, /* ignored; it makes the MXL SDK's demo a sender */
        {0},
    };

    if (!cli_parse(argc, argv, flags))
        return CLI_USAGE;
    if (!call->link.domain || !call->id || call->target_count == 0)
        return cli_usage("give the domain with -d, the flow's id with -f, and a target with -t");
    /* As in "-t @a.json @b.json". */
    for (; optind < argc; optind++)
        if (!take_target(&target, argv[optind]))
            return CLI_USAGE;
    return CLI_OK;
}

static bool await(const struct send_call *call, const char *path)
{
    if (!call->wait || access(path, F_OK) == 0)
        return true;
    cli_note("waiting for %s", path);
    return path_await(path, CLOCK_NEVER, cli_stopping);
}

static bool load_targets(struct send_call *call)
{
    for (size_t i = 0; i < call->target_count; i++) {
        struct send_target *target = &call->targets[i];
        if ((target->argument[0] == '@' && !await(call, target->argument + 1)) ||
            !target_info_load(target->argument, &target->info))
            return false;
        link_report_start(&target->report, &call->link, i, call->target_count);
    }
    return true;
}

/* Returns whether any target is connected. */
static bool report(struct send_call *call, const struct forwarder *forwarder)
{
    bool connected = false;

    for (size_t i = 0; forwarder_format(forwarder) && i < call->target_count; i++) {
        const weft_link_status status = forwarder_status(forwarder, i);
        link_report_update(&call->targets[i].report, forwarder_format(forwarder), &status);
        connected |= status.state == WEFT_LINK_CONNECTED;
    }
    return connected;
}

static bool keep_forwarding(struct send_call *call, struct forwarder *forwarder)
{
    bool has_connected = false, has_waited = false;

    while (!cli_stopping()) {
        switch (forwarder_step(forwarder, STOP_CHECK_MS)) {
        case FORWARD_GOING:
            break;
        case FORWARD_NO_SOURCE:
            if (!call->wait && !forwarder_format(forwarder))
                return FAIL(false, "there is no flow %s in %s; --wait would wait for it", call->id,
                            call->link.domain);
            if (!has_waited && !forwarder_format(forwarder))
                cli_note("waiting for flow %s in %s", call->id, call->link.domain);
            has_waited = true;
            break;
        case FORWARD_ENDED:
            if (call->link.once)
                return true;
            break;
        case FORWARD_REFUSED:
            if (!call->wait && !has_connected)
                return false;
            break;
        case FORWARD_FAILED:
            return false;
        }
        has_connected |= report(call, forwarder);
    }
    return true;
}

/* With --once, the command fails unless the whole flow was transferred. */
static int forward(struct send_call *call, struct forwarder *forwarder)
{
    bool whole = true;

    for (size_t i = 0; i < call->target_count; i++)
        if (!forwarder_add_target(forwarder, call->targets[i].info))
            return cli_fail("%s", weft_last_error());
    if (!keep_forwarding(call, forwarder))
        return cli_fail("%s", weft_last_error());
    for (size_t i = 0; forwarder_format(forwarder) && i < call->target_count; i++) {
        const weft_link_status status = forwarder_status(forwarder, i);
        link_report_end(&call->targets[i].report, forwarder_format(forwarder), &status);
        whole &= status.lost == 0 && (status.transfers > 0 || status.heartbeats > 0);
    }
    if (!call->link.once || cli_stopping())
        return CLI_OK;
    if (forwarder_lost_start(forwarder))
        return cli_fail("the flow's start had left the ring; 'weft play --delay' leaves time");
    return whole ? CLI_OK : cli_fail("not all of the flow got across");
}

static int send_flow(struct send_call *call)
{
    struct domain domain = {0};
    struct forwarder *forwarder = NULL;
    /* Check before waiting for target info, so that a flow that starts meanwhile is sent whole. */
    const bool is_new = !domain_has_flow(call->link.domain, call->id);

    if (load_targets(call) && await(call, call->link.domain) &&
        domain_open(&domain, call->link.domain, false) && domain_open_fabrics(&domain))
        forwarder = forwarder_create(domain.instance, domain.fabrics, call->id,
                                     &call->link.transport, is_new);
    const int status = forwarder ? forward(call, forwarder) : cli_fail("%s", weft_last_error());

    forwarder_destroy(forwarder);
    domain_close(&domain, false);
    return status;
}

static int run(int argc, char **argv)
{
    static struct send_call call; /* too large for a small stack */

    if (parse(argc, argv, &call) != CLI_OK)
        return CLI_USAGE;
    cli_catch_signals();
    signal(SIGPIPE, SIG_IGN);
    transport_prepare_to_send();
    const int status = send_flow(&call);
    for (size_t i = 0; i < call.target_count && call.targets[i].info; i++)
        mxlFabricsFreeTargetInfo(call.targets[i].info);
    return status;
}

const struct command command_send = {
    .name = "send",
    .summary = "send a flow to other hosts",
    .help = help,
    .run = run,
};

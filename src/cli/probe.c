/* weft probe: tries what each provider advertises. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/oob.h"
#include "cli/flags.h"
#include "diagnose/hints/settings.h"
#include "diagnose/probe/probe.h"

struct probe_options {
    struct probe probe;
    const char *provider, *libfabric, *listen, *connect;
    uint64_t expected_nics;
    bool json, local, media;
};

static bool take_operations(const struct cli_flag *flag, const char *list)
{
    uint32_t *ops = flag->target;

    do {
        const size_t length = strcspn(list, ",");
        enum trial_op op = 0;
        while (op < TRIAL_OP_COUNT &&
               (strncmp(list, trial_op_name(op), length) != 0 || trial_op_name(op)[length]))
            op++;
        if (op == TRIAL_OP_COUNT)
            return cli_refuse("there is no operation '%.*s'", (int)length, list);
        *ops |= TRIAL_BIT(op);
        list += length;
    } while (*list++);
    return true;
}

static bool take_type(const struct cli_flag *flag, const char *text)
{
    uint32_t *type = flag->target;

    for (*type = FI_EP_MSG; *type <= FI_EP_RDM; ++*type)
        if (strcasecmp(text, discovery_type_name(*type)) == 0 ||
            strcasecmp(text, discovery_type_name(*type) + strlen("FI_EP_")) == 0)
            return true;
    return cli_refuse("--endpoint takes rdm, msg or dgram, not '%s'", text);
}

static void show_progress(const struct trial_subject *next)
{
    fprintf(stderr, "\r\033[Ktrying %s %s %s", next->provider, next->domain,
            discovery_type_name(next->type));
}

static int await_peer(const char *address)
{
    uint16_t port;
    const int listener = oob_listen(address, &port);

    if (listener < 0)
        return -1;
    cli_note("listening on port %u", port);
    return oob_accept(listener, CLOCK_NEVER / 2);
}

static json_t *run_probe(const struct probe_options *request)
{
    const struct launcher *launcher = launcher_find();

    if (!request->listen && !request->connect && !request->local && launcher)
        return probe_in_job(&request->probe, launcher);
    if (!request->probe.discovery)
        return NULL;
    if (request->listen || request->connect) {
        const int oob = request->listen
                            ? await_peer(request->listen)
                            : oob_connect(request->connect, 5 * request->probe.timeout_ns);
        if (oob < 0)
            return NULL;
        json_t *report = probe_with_peer(&request->probe, oob, request->connect != NULL, 0);
        close(oob);
        return report;
    }
    if (!request->local && (settings_rank() >= 0 || getenv("PMI_PORT")))
        cli_note("the launcher offers neither PMIx nor PMI_FD, so each rank tries only its own "
                 "host; with srun, "
                 "add --mpi=pmix or --mpi=pmi2");
    return probe_here(&request->probe);
}

static int present(const struct probe_options *request, json_t *report)
{
    const bool passes = nics_suffice(report, request->provider, request->expected_nics) &&
                        report_passes(report, request->probe.required);
    const bool empty = json_array_size(json_object_get(report, "providers")) == 0;
    const bool tried = report_tried_anything(report);

    json_object_set_new(report, "tried", json_boolean(tried));
    if (request->media)
        report_warn_of_tai(report);
    if (request->json) {
        cli_print_json(report);
    } else {
        report_print(report, request->media, stdout);
        json_decref(report);
    }
    fflush(stdout);
    if (!passes)
        return cli_fail("%s%s", tried ? "" : "nothing could be tried: ", weft_last_error());
    if (empty)
        return cli_fail("nothing was tried: no provider has such a domain and endpoint type");
    if (!tried && request->json)
        cli_note("nothing could be tried");
    return CLI_OK;
}

static int run(int argc, char **argv)
{
    struct probe_options request = {0};
    struct probe *probe = &request.probe;
    uint64_t timeout_s = 2;
    const struct cli_flag flags[] = {
        {"provider", 'p', .text = &request.provider},
        {"domain", 'd', .text = &probe->domain},
        {"endpoint", 't', .take = take_type, .target = &probe->type},
        {"require", .take = take_operations, .target = &probe->required},
        {"expect-nics", .number = &request.expected_nics, .max = DISCOVERY_LIMIT},
        {"media", .given = &request.media},
        {"libfabric", .text = &request.libfabric},
        {"timeout", .number = &timeout_s, .max = 600},
        {"listen", .text = &request.listen},
        {"connect", .text = &request.connect},
        {"local", .given = &request.local},
        {"json", .given = &request.json},
        {0},
    };

    if (!cli_parse(argc, argv, flags))
        return CLI_USAGE;
    if (optind < argc)
        return cli_usage("unexpected argument '%s'", argv[optind]);
    if (!!request.listen + !!request.connect + request.local > 1)
        return cli_usage("--listen, --connect and --local exclude each other");
    if (request.expected_nics && !request.provider)
        return cli_usage("--expect-nics needs --provider, whose NICs it counts");

    probe->timeout_ns = timeout_s * NS_PER_S;
    probe->ops = probe->required ? probe->required : TRIAL_ALL;
    probe->progress = isatty(STDERR_FILENO) ? show_progress : NULL;
    probe->ofi = discovery_load_library(request.libfabric);
    struct discovery *discovery = probe->ofi ? discovery_run(probe->ofi, request.provider) : NULL;
    if (discovery && discovery_has_provider(probe->ofi, discovery, request.provider))
        probe->discovery = discovery;
    if (probe->discovery)
        discovery_init_libfabric(probe->ofi, discovery);
    if (discovery && discovery->overflowed)
        cli_note("only the first %d domains and endpoint types are seen; -p narrows them",
                 DISCOVERY_LIMIT);
    json_t *report = run_probe(&request);
    free(discovery);
    if (probe->progress)
        fputs("\r\033[K", stderr);
    if (!report)
        return cli_fail("%s", weft_last_error());
    return json_is_null(report) ? CLI_OK : present(&request, report);
}

const struct command command_probe = {
    .name = "probe",
    .summary = "try what each libfabric provider advertises",
    .help =
        "Usage: weft probe [OPTION]...\n\n"
        "Tries each operation of each provider, domain and endpoint type between two processes,\n"
        "and exits 1 if something that is advertised is broken. It stays on this host, unless\n"
        "it is given a peer or started by mpirun, mpiexec or srun --mpi=pmix.\n\n"
        "  -p, --provider NAME      only this provider\n"
        "  -d, --domain NAME        only this domain\n"
        "  -t, --endpoint TYPE      only rdm, msg or dgram\n"
        "      --require OP,...     try only these, and fail unless they work\n"
        "      --expect-nics N      fail unless N NICs of the provider pass, on each host\n"
        "      --media              also check the host's clock, as media needs\n"
        "      --libfabric PATH     examine this library, or the one in this prefix\n"
        "      --timeout SECONDS    how long a transfer may take (default 2)\n"
        "      --listen HOST:PORT   wait for one peer; without a host, on every address\n"
        "      --connect HOST:PORT  try the way to a peer that listens\n"
        "      --local              stay on this host, even under a launcher\n"
        "      --json               print JSON\n\n"
        "Operations: send, inject, senddata, tagged, tsenddata, read, write, writedata,\n"
        "inject_writedata, writemsg (with data), read_only, atomic, fetch_atomic,\n"
        "compare_atomic, sread, wait_fd.\n\n"
        "Example:\n  srun --mpi=pmix weft probe --provider cxi --require write,writedata\n",
    .run = run,
};

/* weft why: explains what stopped a program, or why fi_getinfo leaves a provider out. */
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/json_fields.h"
#include "cli/flags.h"
#include "diagnose/probe/discovery.h"
#include "diagnose/probe/report.h"
#include "diagnose/probe/why/why.h"

struct why_options {
    const char *values[HINT_COUNT], *source;
    bool has_hints, all;
    struct why_request why;
};

/* Each field is a flag, with underscores as fi_info has them, or with hyphens. */
static bool parse(int argc, char **argv, struct why_options *request)
{
    static const char letters[] = "pcmtdfanP";
    static const char *const lettered[] = {"provider", "caps",        "mode", "ep_type", "domain",
                                           "fabric",   "addr_format", "node", "port"};
    struct cli_flag flags[2 * HINT_COUNT + 7] = {
        {"json", .given = &request->why.json},
        {"all", .given = &request->all},
        {"output", 'o', .text = &request->why.output},
        {"libfabric", .text = &request->why.libfabric},
        {"src_addr", 's', .given = &request->has_hints, .text = &request->source},
        {"src-addr", .given = &request->has_hints, .text = &request->source},
    };
    struct cli_flag *fields = flags + 6;
    char hyphenated[HINT_COUNT][32] = {0};

    for (size_t i = 0; i < HINT_COUNT; i++) {
        const char *name = hint_fields[i].name;
        for (size_t n = 0; name[n]; n++)
            hyphenated[i][n] = (char)(name[n] == '_' ? '-' : name[n]);
        fields[2 * i] = fields[2 * i + 1] =
            (struct cli_flag){name, .given = &request->has_hints, .text = &request->values[i]};
        fields[2 * i + 1].name = hyphenated[i];
    }
    for (size_t i = 0; i < COUNT_OF(lettered); i++)
        fields[2 * (size_t)hints_find(lettered[i])].letter = letters[i];
    return cli_parse(argc, argv, flags);
}

static bool hints_from_flags(const struct ofi_library *ofi, struct why_options *request,
                             struct hints *hints)
{
    /* As with fi_info, every mode is accepted unless some are named. */
    hints->field[HINT_API].number = ofi->api;
    hints_accept_all_modes(hints);
    if (request->source)
        request->values[HINT_NODE] = request->source;
    for (size_t i = 0; i < HINT_COUNT; i++)
        if (request->values[i] &&
            !names_parse(ofi, &hint_fields[i], request->values[i], &hints->field[i]))
            return false;
    hints->field[HINT_FLAGS].number |= request->source ? FI_SOURCE : 0;
    return true;
}

static json_t *describe_hints(const struct ofi_library *ofi, const struct hints *hints)
{
    json_t *object = json_object();
    char name[NAME_LIMIT];

    for (size_t i = 0; i < HINT_COUNT; i++) {
        const struct hint_field *field = &hint_fields[i];
        const uint64_t number = hints->field[i].number;
        if (hints->field[i].text[0] || (number && field->kind > HINT_ACCEPTED)) {
            json_object_set_new(object, field->name,
                                json_string(number ? names_format(ofi, field, number, name)
                                                   : hints->field[i].text));
        } else if (number) {
            json_t *names = json_array();
            for (uint64_t rest = number; rest; rest &= rest - 1)
                if (*names_format(ofi, field, rest & -rest, name) == 'F' ||
                    field->kind == HINT_WANTED)
                    json_array_append_new(names, json_string(name));
            json_object_set_new(object, field->name, names);
        }
    }
    return object;
}

/* Takes the reference to the report. */
static int present(const struct why_request *why, json_t *report, int status)
{
    if (why->json) {
        cli_print_json(report);
        return status;
    }
    char *text = output_format(report, why);
    json_decref(report);
    if (!text)
        return cli_fail("%s", weft_last_error());
    fputs(text, stdout);
    fflush(stdout);
    free(text);
    return status;
}

static bool has_eligible(const json_t *providers)
{
    const json_t *provider;
    size_t i;

    json_array_foreach (providers, i, provider)
        if (flag_of(provider, "eligible"))
            return true;
    return false;
}

static int explain_hints(struct why_options *request)
{
    const struct why_request *why = &request->why;
    const struct ofi_library *ofi = discovery_load_library(why->libfabric);
    static struct hints hints;

    if (!ofi)
        return cli_fail("%s", weft_last_error());
    if (!hints_from_flags(ofi, request, &hints))
        return cli_usage("%s", weft_last_error());
    json_t *providers = why_explain(ofi, &hints);
    int status = has_eligible(providers) ? CLI_OK : CLI_FAILED;
    if (!providers)
        cli_note("%s", weft_last_error());
    else if (json_array_size(providers) == 0)
        cli_note("%s has no provider at all", ofi->path);

    json_t *report =
        json_pack("{s:o, s:[{s:o, s:o}]}", "libfabric", report_library(ofi), "calls", "hints",
                  describe_hints(ofi, &hints), "providers", providers ? providers : json_array());
    if (why->output && !output_save(report, why, why->output))
        status = cli_fail("%s", weft_last_error());
    return present(why, report, status);
}

static void announce(const char *output)
{
    cli_note("if the launcher kills this job, the report will be in %s", output);
}

static int explain_command(struct why_request *why)
{
    bool rank_failed = false;

    why->stopping = cli_stopping;
    why->announce = announce;
    cli_catch_signals_and_hangup();
    json_t *report = capture_command(why, &rank_failed);
    if (!report)
        return cli_fail("%s", weft_last_error());
    /* A launcher ends the job when a rank fails. Otherwise the other ranks might wait for ever. */
    if (json_is_null(report))
        return rank_failed ? CLI_FAILED : CLI_OK;

    const bool saw_nothing = !json_object_get(report, "libfabric");
    const bool has_cause = json_array_size(json_object_get(report, "causes")) > 0;
    const int status = present(why, report, has_cause || rank_failed ? CLI_FAILED : CLI_OK);
    return saw_nothing ? cli_fail("%s made no call of fi_getinfo on this host, or has libfabric "
                                  "linked statically",
                                  why->command[0])
                       : status;
}

static int run(int argc, char **argv)
{
    struct why_options request = {0};

    if (!parse(argc, argv, &request))
        return CLI_USAGE;
    const bool has_command = optind < argc;
    if (has_command == request.has_hints)
        return cli_usage("give either hints or, after --, a command");
    if (has_command && strcmp(argv[optind - 1], "--") != 0)
        return cli_usage("put -- before the command '%s'", argv[optind]);
    if (request.why.output && !*request.why.output)
        return cli_usage("--output needs the name of a file");

    request.why.command = argv + optind;
    request.why.detail = request.all ? WHY_ALL : request.why.json ? WHY_SUCCESSES : WHY_CAUSE_ONLY;
    return has_command ? explain_command(&request.why) : explain_hints(&request);
}

const struct command command_why = {
    .name = "why",
    .summary = "explain what stopped a program, or why a provider is left out",
    .help =
        "Usage: weft why [OPTION]... -- COMMAND...\n"
        "       weft why [OPTION]... HINT...\n\n"
        "With a command, runs it, says which provider it ended up with, and explains what stopped\n"
        "it. Exits 1 if libfabric did. With hints, finds the least that must change in them for\n"
        "each provider to be eligible. Exits 1 if none is.\n\n"
        "  -o, --output FILE     also write the report there, even if a launcher kills the job\n"
        "      --all             also explain the calls that did not stop the command\n"
        "      --libfabric PATH  examine this library, or the one in this prefix\n"
        "      --json            print JSON\n\n"
        "Hints of fi_info (all modes are accepted unless some are given):\n"
        "  -p, --provider  -f, --fabric  -d, --domain  -t, --ep_type  -c, --caps  -m, --mode\n"
        "  -a, --addr_format  -n, --node  -s, --src_addr  -P, --port\n"
        "Further hints:\n"
        "  --api --flags --mr_mode --mr_key_size --mr_iov_limit --mr_cnt --cq_data_size\n"
        "  --threading --data_progress --control_progress --resource_mgmt --av_type\n"
        "  --domain_caps --protocol --protocol_version --mem_tag_format --max_msg_size\n"
        "  --max_order_raw_size --max_order_war_size --max_order_waw_size --inject_size\n"
        "  --max_ep_tx_ctx --max_ep_rx_ctx --max_ep_stx_ctx --max_ep_srx_ctx --rma_iov_limit\n"
        "  --tx_caps --tx_mode --tx_op_flags --tx_msg_order --tx_comp_order --tx_size\n"
        "  --rx_caps --rx_mode --rx_op_flags --rx_msg_order --rx_comp_order --rx_size\n"
        "  --tx_iov_limit --rx_iov_limit --tx_ctx_cnt --rx_ctx_cnt\n"
        "  --src_address --dest_address (bytes in hexadecimal)\n\n"
        "Example:\n  srun weft why --output why.txt -- ./program\n"
        "  weft why -p cxi -c 'FI_MSG|FI_RMA' --mr_mode "
        "'FI_MR_ALLOCATED|FI_MR_PROV_KEY'\n",
    .run = run,
    .runs_another = true,
};

/* weft why: explains why fi_getinfo leaves a provider out. */
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/json_fields.h"
#include "cli/flags.h"
#include "diagnose/probe/discovery.h"
#include "diagnose/probe/report.h"
#include "diagnose/probe/why.h"

struct why_options {
    const char *values[HINT_COUNT], *source, *libfabric;
    bool has_hints, json;
};

/* Each field is a flag, with underscores as fi_info has them, or with hyphens. */
static bool parse(int argc, char **argv, struct why_options *request)
{
    static const char letters[] = "pcmtdfanP";
    static const char *const lettered[] = {"provider", "caps",        "mode", "ep_type", "domain",
                                           "fabric",   "addr_format", "node", "port"};
    struct cli_flag flags[2 * HINT_COUNT + 5] = {
        {"json", .given = &request->json},
        {"libfabric", .text = &request->libfabric},
        {"src_addr", 's', .given = &request->has_hints, .text = &request->source},
        {"src-addr", .given = &request->has_hints, .text = &request->source},
    };
    struct cli_flag *fields = flags + 4;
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

/* Returns whether any provider is eligible. */
static bool print_providers(const json_t *providers, bool print)
{
    const json_t *provider, *change;
    bool any = false;
    size_t i, j;

    json_array_foreach (providers, i, provider) {
        const bool eligible = json_is_true(json_object_get(provider, "eligible"));
        any |= eligible;
        if (print && eligible)
            printf("%s is eligible\n", text_of(provider, "name"));
        if (print && *text_of(provider, "obstacle"))
            printf("%s is unavailable: %s\n", text_of(provider, "name"),
                   text_of(provider, "obstacle"));
        json_array_foreach (print ? json_object_get(provider, "changes") : NULL, j, change)
            puts(text_of(change, "text"));
    }
    return any;
}

static int explain(const struct ofi_library *ofi, const struct getinfo_capture *capture, bool json)
{
    json_t *calls = json_array(), *report = report_new(ofi);
    int status = CLI_OK;

    for (size_t i = 0; i < capture->count; i++) {
        json_t *providers = why_explain(ofi, &capture->calls[i].hints);
        if (!json && capture->count > 1)
            printf("%sCall %zu of %zu:\n", i ? "\n" : "", i + 1, capture->count);
        if (!providers)
            status = cli_fail("%s", weft_last_error());
        else if (!print_providers(providers, !json))
            status = CLI_FAILED;
        json_array_append_new(calls, json_pack("{s:o, s:o}", "hints",
                                               describe_hints(ofi, &capture->calls[i].hints),
                                               "providers", providers ? providers : json_array()));
    }
    if (json)
        cli_print_json(json_pack("{s:O, s:O}", "libfabric", json_object_get(report, "libfabric"),
                                 "calls", calls));
    json_decref(calls);
    json_decref(report);
    return status;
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

    struct getinfo_capture *capture =
        has_command ? capture_command(argv + optind) : calloc(1, sizeof *capture);
    if (!capture)
        return cli_fail("%s", weft_last_error());
    if (capture->filter[0])
        setenv("FI_PROVIDER", capture->filter, 1);
    if (capture->overflowed)
        cli_note("only the first %d distinct calls are explained", CAPTURE_LIMIT);
    capture->count += !has_command;

    const struct ofi_library *ofi = discovery_load_library(
        request.libfabric || !has_command ? request.libfabric : capture->library);
    int status;
    if (!ofi)
        status = cli_fail("%s", weft_last_error());
    else if (!has_command && !hints_from_flags(ofi, &request, &capture->calls[0].hints))
        status = cli_usage("%s", weft_last_error());
    else
        status = explain(ofi, capture, request.json);
    free(capture);
    return status;
}

const struct command command_why = {
    .name = "why",
    .summary = "explain why fi_getinfo leaves a provider out",
    .help =
        "Usage: weft why [--json] [--libfabric PATH] HINT...\n"
        "       weft why [--json] [--libfabric PATH] -- COMMAND...\n\n"
        "Finds the least that must change in the hints for each provider to be eligible. With a\n"
        "command, runs it and takes the hints of its failed calls. Exits 1 if none is eligible.\n\n"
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
        "Example:\n  weft why -p cxi -c 'FI_MSG|FI_RMA' --mr_mode "
        "'FI_MR_ALLOCATED|FI_MR_PROV_KEY'\n",
    .run = run,
    .runs_another = true,
};

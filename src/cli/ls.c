/* weft ls: lists the flows of a domain. */
#include <math.h>
#include <stdlib.h>

#include "base/error.h"
#include "cli/flags.h"
#include "client/kind.h"
#include "client/listing.h"

static const char help[] =
    "Usage: weft ls DOMAIN [--json]\n"
    "\n"
    "Lists the flows of a domain with their format, state and lag. Lag is how far the newest\n"
    "media is behind this host's clock. The exit status is 1 if a flow cannot be read. The\n"
    "states are:\n"
    "\n"
    "  live        media is being committed\n"
    "  idle        it has a writer, but nothing was committed recently\n"
    "  available   it is a placeholder, which is pulled on demand, and nobody reads it\n"
    "  abandoned   its writer died\n"
    "  unreadable  its files are damaged, or you may not read them\n"
    "\n"
    "If the domain has placeholders, a further column says which are read, and which linger.\n"
    "\n"
    "Example:\n"
    "  weft ls /dev/shm/studio\n";

static json_t *flow_json(const struct flow_listing *flow)
{
    const struct flow_info *info = &flow->info;
    char description[FORMAT_TEXT_SIZE];
    json_t *entry = json_pack("{ss ss}", "id", info->id, "state", flow_state_name(flow->state));

    if (flow->state == FLOW_UNREADABLE) {
        json_object_set_new(entry, "error", json_string(flow->error));
        return entry;
    }
    json_object_update_new(
        entry, json_pack("{ss ss ss ss s{sI sI} so? so?}", "label", info->label, "kind",
                         flow_kind_name(info), "format", flow_describe(info, description),
                         "media_type", info->media_type, "index_rate", "numerator",
                         (json_int_t)info->format.rate.numerator, "denominator",
                         (json_int_t)info->format.rate.denominator, "head",
                         flow->head ? json_integer((json_int_t)(flow->head - flow_has_events(info)))
                                    : NULL,
                         "lag_ms", flow->head ? json_real(flow->lag_ms) : NULL));
    json_object_set_new(entry, "group", json_stringn(info->group_hint, flow_group_length(info)));
    json_object_set_new(entry, "demand", json_string(flow_demand_name(flow->demand)));
    const struct client_kind *kind = client_kind(info->format.kind);
    if (kind->to_json)
        json_object_update_new(entry, kind->to_json(&info->format));
    return entry;
}

static void print_json(const struct flow_listing *flows, size_t count)
{
    json_t *list = json_array();

    for (size_t i = 0; i < count; i++)
        json_array_append_new(list, flow_json(&flows[i]));
    cli_print_json(json_pack("{so}", "flows", list));
}

/* `demand` is NULL if there is no such column. */
static void print_row(const char *id, const char *description, const char *state, const char *lag,
                      const char *demand, const char *label)
{
    printf("%-36s  %-22s  %-10s  %9s  ", id, description, state, lag);
    if (demand)
        printf("%-9s  ", *demand ? demand : "-");
    puts(label);
}

static void print_flow(const struct flow_listing *flow, bool shows_demand)
{
    const bool readable = flow->state != FLOW_UNREADABLE;
    char description[FORMAT_TEXT_SIZE], lag[32] = "-";

    if (flow->head && flow->lag_ms > -1e4 && flow->lag_ms < 1e4)
        snprintf(lag, sizeof lag, "%.1f ms", flow->lag_ms);
    else if (flow->head && !isnan(flow->lag_ms))
        snprintf(lag, sizeof lag, "%.0f s", flow->lag_ms / 1000);
    print_row(flow->info.id, readable ? flow_describe(&flow->info, description) : "-",
              flow_state_name(flow->state), lag,
              shows_demand ? flow_demand_name(flow->demand) : NULL,
              readable ? flow->info.label : flow->error);
}

static int list(const struct domain *domain, bool json)
{
    struct flow_listing *flows;
    size_t count;
    bool shows_demand = false;
    int status = CLI_OK;

    if (!domain_list_flows(domain, &flows, &count))
        return cli_fail("%s", weft_last_error());
    for (size_t i = 0; i < count; i++)
        shows_demand |= flows[i].demand != WEFT_DEMAND_IGNORED;
    if (json)
        print_json(flows, count);
    else if (count == 0)
        cli_note("%s has no flows", domain->path);
    else
        print_row("ID", "FORMAT", "STATE", "LAG", shows_demand ? "DEMAND" : NULL, "LABEL");
    for (size_t i = 0; i < count; i++) {
        if (!json)
            print_flow(&flows[i], shows_demand);
        if (flows[i].state == FLOW_UNREADABLE)
            status = CLI_FAILED;
    }
    free(flows);
    return status;
}

static int run(int argc, char **argv)
{
    bool json = false;
    const struct cli_flag flags[] = {{"json", .given = &json}, {0}};
    struct domain domain;

    if (!cli_parse(argc, argv, flags))
        return CLI_USAGE;
    if (argc - optind != 1)
        return cli_usage("give one domain");
    if (!domain_open(&domain, argv[optind], false))
        return cli_fail("%s", weft_last_error());
    const int status = list(&domain, json);
    domain_close(&domain, false);
    return status;
}

const struct command command_ls = {
    .name = "ls",
    .summary = "list the flows of a domain",
    .help = help,
    .run = run,
};

/* weft pull: mirrors the flows that servers offer. */
#include "cli/service.h"

static const char help[] =
    "Usage: weft pull URL... DOMAIN [OPTION]...\n"
    "       weft pull --discover dns:NAME|mdns DOMAIN [OPTION]...\n"
    "       weft pull --control-token-file FILE DOMAIN [OPTION]...\n"
    "       weft pull --config FILE\n"
    "\n"
    "Mirrors the flows of 'weft serve' into a local domain, as they come and go. It waits for a\n"
    "server that is not there. When it stops, the mirrors stay for their readers.\n"
    "A URL is http://HOST:PORT, https://HOST:PORT or mxl://HOST/DOMAIN?id=UUID&id=UUID.\n"
    "A flow that several servers offer comes from the first listed that is live.\n"
    "\n"
    "      --id UUID            mirror this flow (default: all); these three add up\n"
    "      --label PATTERN      those with such a label, as in 'Camera *'\n"
    "      --group PATTERN      those with such a group hint, or its part before the colon\n"
    "      --none               no flow but those, even if none is given\n"
    "      --discover WHERE     also pull from every server of dns:NAME[:PORT], or of mdns\n"
    "      --control-token-file FILE  let whoever has this token change routes; see 'weft route'\n"
    "      --state DIR          keep the routes in this folder, across restarts\n"
    "      --token-file FILE    the server's token, which also guards --listen\n"
    "      --tls                reach an mxl:// address by https\n"
    "      --ca-file FILE       the same, trusting only this certificate or authority\n"
    "  -n, --node ADDRESS       the local address to take media at (default: the one that\n"
    "                           reaches the server)\n"
    "      --advertise HOST     the address that the server must dial, as behind NAT\n"
    "      --paths MODE         how to use several addresses of one server: failover (the\n"
    "                           default), hitless or spread\n"
    "      --conceal HOW        keep producing through an outage: repeat or black\n"
    "      --on-demand          make placeholders, whose media crosses only while they are read\n"
    "      --linger SECONDS     and for this long after (default: 5)\n"
    "      --max-rate MBIT      refuse the flow that would take all of them past this rate\n"
    "      --nmos-registry URL  take a flow while an NMOS Receiver of this host is connected\n"
    "                           to it; implies --on-demand\n"
    "      --nmos-node HOST     count the NMOS Nodes at this name, address or ADDRESS/BITS\n"
    "                           as this host's, as for its containers\n"
    "      --nmos-ca-file FILE  trust only this authority for the registry and the Nodes\n"
    "      --listen HOST:PORT   have a page, a status and metrics there\n" SERVICE_FLAGS_HELP "\n"
    "Example:\n"
    "  weft pull http://studio:7460 /dev/shm/mirror --token-file token --label 'Camera *'\n";

/* Each source gets a copy of the flags' entry. So do routes, which take their defaults from it. */
static bool spread_sources(struct service_call *call, char **urls, int count, const char *discover)
{
    json_t *entries = json_object_get(call->settings, "pull"), *last = json_copy(call->entry);
    bool is_done = service_spread(call, "pull", "url", urls, count);

    json_object_update(last, call->entry);
    json_object_del(last, "url");
    if (count == 0) {
        is_done = !discover || service_set(call->entry, "discover", discover);
    } else if (discover) {
        is_done = is_done && service_set(last, "discover", discover) &&
                  json_array_append(entries, last) == 0;
    } else if (json_object_get(call->settings, "control_token_file")) {
        json_object_del(last, "ids");
        json_object_del(last, "labels");
        json_object_del(last, "groups");
        json_array_append(entries, last);
    }
    json_decref(last);
    return is_done;
}

static bool take_linger(const struct cli_flag *flag, const char *text)
{
    uint64_t ns = 0;

    return cli_seconds("--linger", text, &ns) &&
           json_object_set_new(flag->target, "linger", json_real((double)ns / NS_PER_S)) == 0;
}

static int parse(int argc, char **argv, struct service_call *call)
{
    const char *discover = NULL;
    bool tls = false, none = false, on_demand = false, lingers = false;
    uint64_t max_rate = 0;
    const struct cli_flag flags[] = {
        SERVICE_FLAGS(call),
        {"id", APPENDS(call->entry, "ids")},
        {"label", APPENDS(call->entry, "labels")},
        {"group", APPENDS(call->entry, "groups")},
        {"token-file", SETS(call->entry, "token_file")},
        {"tls", .given = &tls},
        {"ca-file", SETS(call->entry, "ca_file")},
        {"advertise", SETS(call->entry, "advertise")},
        {"paths", SETS(call->entry, "paths")},
        {"conceal", SETS(call->entry, "conceal")},
        {"none", .given = &none},
        {"discover", .text = &discover},
        {"control-token-file", SETS(call->settings, "control_token_file")},
        {"state", SETS(call->settings, "state")},
        {"on-demand", .given = &on_demand},
        {"linger", .given = &lingers, .take = take_linger, .target = call->entry},
        {"max-rate", .number = &max_rate, .max = UINT32_MAX},
        {"nmos-registry", SETS(call->settings, "nmos_registry")},
        {"nmos-node", APPENDS(call->settings, "nmos_nodes")},
        {"nmos-ca-file", SETS(call->settings, "nmos_ca_file")},
        {0},
    };

    if (!cli_parse(argc, argv, flags))
        return CLI_USAGE;
    if (tls)
        json_object_set_new(call->entry, "tls", json_true());
    if (on_demand)
        json_object_set_new(call->entry, "on_demand", json_true());
    if (lingers && !on_demand && !json_object_get(call->settings, "nmos_registry"))
        return cli_usage("--linger needs --on-demand");
    if (max_rate)
        json_object_set_new(call->settings, "max_rate", json_integer((json_int_t)max_rate));
    if (none)
        json_object_set_new(call->entry, "none", json_true());
    if (call->config && optind == argc && !discover)
        return CLI_OK;
    if (argc - optind < (discover || json_object_get(call->settings, "control_token_file") ? 1 : 2))
        return cli_usage("give the server's URL, and the domain to mirror into");

    json_t *token_file = json_object_get(call->entry, "token_file");
    if (token_file && !call->no_token)
        json_object_set(call->settings, "token_file", token_file);
    if (!service_set(call->entry, "domain", argv[argc - 1]) ||
        !spread_sources(call, argv + optind, argc - optind - 1, discover))
        return CLI_USAGE;
    return CLI_OK;
}

static int run(int argc, char **argv)
{
    return service_command("pull", parse, argc, argv);
}

const struct command command_pull = {
    .name = "pull",
    .summary = "mirror the flows that another host serves",
    .help = help,
    .run = run,
};

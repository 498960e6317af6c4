/* weft pull: mirrors the flows that servers offer. */
#include "cli/service.h"

static const char help[] =
    "Usage: weft pull URL... DOMAIN [OPTION]...\n"
    "       weft pull --config FILE\n"
    "\n"
    "Mirrors the flows of 'weft serve' into a local domain, as they come and go. It waits for a\n"
    "server that is not there. When it stops, the mirrors stay for their readers.\n"
    "A URL is http://HOST:PORT, https://HOST:PORT or mxl://HOST/DOMAIN?id=UUID&id=UUID.\n"
    "\n"
    "      --id UUID            mirror this flow (default: all); these three add up\n"
    "      --label PATTERN      those with such a label, as in 'Camera *'\n"
    "      --group PATTERN      those with such a group hint, or its part before the colon\n"
    "      --token-file FILE    the server's token, which also guards --listen\n"
    "      --tls                reach an mxl:// address by https\n"
    "      --ca-file FILE       the same, trusting only this certificate or authority\n"
    "  -n, --node ADDRESS       the local address to take media at (default: the one that\n"
    "                           reaches the server)\n"
    "      --advertise HOST     the address that the server must dial, as behind NAT\n"
    "      --listen HOST:PORT   have a page, a status and metrics there\n" SERVICE_FLAGS_HELP "\n"
    "Example:\n"
    "  weft pull http://studio:7460 /dev/shm/mirror --token-file token --label 'Camera *'\n";

static bool take_option(struct service_call *call, int option)
{
    switch (option) {
    case 'I':
        return service_append(call->entry, "ids", optarg);
    case 'L':
        return service_append(call->entry, "labels", optarg);
    case 'G':
        return service_append(call->entry, "groups", optarg);
    case 'T':
        return json_object_set_new(call->entry, "tls", json_true()) == 0;
    case 'C':
        return service_set(call->entry, "ca_file", optarg);
    case 'A':
        return service_set(call->entry, "advertise", optarg);
    case FLAG_TOKEN_FILE:
        return service_set(call->entry, "token_file", optarg);
    default:
        return service_flags_take(call, option, optarg);
    }
}

static int parse(int argc, char **argv, struct service_call *call)
{
    static const struct option options[] = {
        SERVICE_FLAGS,
        {"id", required_argument, NULL, 'I'},
        {"label", required_argument, NULL, 'L'},
        {"group", required_argument, NULL, 'G'},
        {"tls", no_argument, NULL, 'T'},
        {"ca-file", required_argument, NULL, 'C'},
        {"advertise", required_argument, NULL, 'A'},
        {0},
    };

    for (int option; (option = cli_option(argc, argv, SERVICE_LETTERS, options)) != -1;)
        if (!take_option(call, option))
            return CLI_USAGE;
    if (call->config && optind == argc)
        return CLI_OK;
    if (argc - optind < 2)
        return cli_usage("give the server's URL, and the domain to mirror into");

    json_t *token_file = json_object_get(call->entry, "token_file");
    if (token_file && !json_object_get(call->settings, "no_token"))
        json_object_set(call->settings, "token_file", token_file);
    if (!service_set(call->entry, "domain", argv[argc - 1]) ||
        !service_spread(call, "pull", "url", argv + optind, argc - optind - 1))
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

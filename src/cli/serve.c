/* weft serve: offers a domain's flows to other hosts. */
#include "cli/service.h"

static const char help[] =
    "Usage: weft serve DOMAIN... [OPTION]...\n"
    "       weft serve --config FILE\n"
    "\n"
    "Offers a domain's flows to 'weft pull', as they come and go. It prints its URL, which also\n"
    "has a page that shows them, /metrics and /healthz.\n"
    "\n"
    "      --listen HOST:PORT   default: 127.0.0.1:7460; any other host needs a token\n"
    "      --token-file FILE    let in only those who have the token in this file\n"
    "      --announce           let 'weft pull --discover mdns' find it, through Avahi\n"
    "  -n, --node ADDRESS       the local address to send media from\n" SERVICE_FLAGS_HELP "\n"
    "Example:\n"
    "  openssl rand -hex 32 > token\n"
    "  weft serve /dev/shm/studio --listen 0.0.0.0:7460 --token-file token\n";

static int parse(int argc, char **argv, struct service_call *call)
{
    bool announces = false;
    const struct cli_flag flags[] = {
        SERVICE_FLAGS(call),
        {"token-file", SETS(call->settings, "token_file")},
        {"announce", .given = &announces},
        {0},
    };

    if (!cli_parse(argc, argv, flags))
        return CLI_USAGE;
    if (announces)
        json_object_set_new(call->settings, "announce", json_true());
    if (optind == argc)
        return call->config ? CLI_OK : cli_usage("give the domain to serve");
    return service_spread(call, "serve", "domain", argv + optind, argc - optind) ? CLI_OK
                                                                                 : CLI_USAGE;
}

static int run(int argc, char **argv)
{
    return service_command("serve", parse, argc, argv);
}

const struct command command_serve = {
    .name = "serve",
    .summary = "offer a domain's flows to other hosts",
    .help = help,
    .run = run,
};

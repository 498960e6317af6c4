/*
 * The code that `serve`, `pull` and `status` share. It turns their flags into the JSON of a
 * configuration file, so that flags and files are checked and run in the same way.
 */
#pragma once

#include "cli/link_flags.h"
#include "service/limits.h"

/* For a flag whose value becomes the member `name` of a JSON object, or is added to that array. */
#define SETS(object, name) .take = service_take_text, .target = (object), .key = (name)
#define APPENDS(object, name) .take = service_take_item, .target = (object), .key = (name)

/* clang-format off */
#define SERVICE_FLAGS(call)                                        \
    {"config", .text = &(call)->config},                           \
    {"check", .given = &(call)->only_checks},                      \
    {"listen", SETS((call)->settings, "listen")},                  \
    {"no-token", .given = &(call)->no_token},                      \
    {"tls-cert", SETS((call)->settings, "tls_cert")},              \
    {"tls-key", SETS((call)->settings, "tls_key")},                \
    {"allow-host", APPENDS((call)->settings, "allow_hosts")},      \
    {"threads", .number = &(call)->threads, .max = LIMIT_THREADS}, \
    {"cpus", SETS((call)->settings, "cpus")},                      \
    {"realtime", .given = &(call)->realtime},                      \
    {"encrypt", .given = &(call)->encrypt},                        \
    DSCP_FLAG((call)->dscp),                                       \
    {"provider", 'p', SETS((call)->entry, "provider")},            \
    {"node", 'n', SETS((call)->entry, "node")}
/* clang-format on */

#define SERVICE_FLAGS_HELP                                                                         \
    "      --no-token           listen beyond loopback and let everybody in\n"                     \
    "      --allow-host NAME    without a token: another name that this host is called by\n"       \
    "      --tls-cert FILE      listen with TLS, with this certificate in PEM\n"                   \
    "      --tls-key FILE       and this key\n"                                                    \
    "  -p, --provider NAME      use just this libfabric provider (default: the "                   \
    "fastest)\n" NETWORK_FLAGS_HELP                                                                \
    "      --threads N          that move media (default: one a core, up to 4)\n"                  \
    "      --cpus LIST          run them on these CPUs, such as 2,4-7\n"                           \
    "      --realtime           give them real-time priority\n"                                    \
    "      --config FILE        take all settings from JSON, and reread it on SIGHUP\n"            \
    "      --check              only check the settings, and not the files that they name\n"

struct service_call {
    json_t *settings;
    json_t *entry; /* its one entry of "serve" or "pull" */
    const char *config;
    uint64_t threads, dscp;
    bool only_checks, no_token, encrypt, realtime;
};

/* If the text is not UTF-8, these print a usage error and return false. */
bool service_set(json_t *object, const char *key, const char *text);
bool service_take_text(const struct cli_flag *flag, const char *text);
bool service_take_item(const struct cli_flag *flag, const char *text);

/* Repeats the entry in `list` ("serve" or "pull"), with each of `values` under `key`. */
bool service_spread(struct service_call *call, const char *list, const char *key, char **values,
                    int count);

/* Has `parse` fill in a call, and runs the service until a signal. Returns the exit status. */
int service_command(const char *list, int (*parse)(int, char **, struct service_call *), int argc,
                    char **argv);

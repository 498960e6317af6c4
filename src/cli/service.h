/*
 * The code that `serve`, `pull` and `status` share. It turns their flags into the JSON of a
 * configuration file, so that flags and files are checked and run in the same way.
 */
#pragma once

#include "cli/cli.h"

enum {
    FLAG_CONFIG = 0x300,
    FLAG_CHECK,
    FLAG_LISTEN,
    FLAG_TOKEN_FILE,
    FLAG_NO_TOKEN,
    FLAG_TLS_CERT,
    FLAG_TLS_KEY,
    FLAG_ALLOW_HOST,
    FLAG_THREADS,
};

#define SERVICE_LETTERS "p:n:"

/* clang-format off */
#define SERVICE_FLAGS                                         \
    {"config", required_argument, NULL, FLAG_CONFIG},         \
    {"check", no_argument, NULL, FLAG_CHECK},                 \
    {"listen", required_argument, NULL, FLAG_LISTEN},         \
    {"token-file", required_argument, NULL, FLAG_TOKEN_FILE}, \
    {"no-token", no_argument, NULL, FLAG_NO_TOKEN},           \
    {"tls-cert", required_argument, NULL, FLAG_TLS_CERT},     \
    {"tls-key", required_argument, NULL, FLAG_TLS_KEY},       \
    {"allow-host", required_argument, NULL, FLAG_ALLOW_HOST}, \
    {"threads", required_argument, NULL, FLAG_THREADS},       \
    {"provider", required_argument, NULL, 'p'},               \
    {"node", required_argument, NULL, 'n'}
/* clang-format on */

#define SERVICE_FLAGS_HELP                                                                         \
    "      --no-token           listen beyond loopback and let everybody in\n"                     \
    "      --allow-host NAME    without a token: another name that this host is called by\n"       \
    "      --tls-cert FILE      listen with TLS, with this certificate in PEM\n"                   \
    "      --tls-key FILE       and this key\n"                                                    \
    "  -p, --provider NAME      use just this libfabric provider (default: the fastest)\n"         \
    "      --threads N          that move media (default: one a core, up to 4)\n"                  \
    "      --config FILE        take all settings from JSON, and reread it on SIGHUP\n"            \
    "      --check              only check the settings, and not the files that they name\n"

struct service_call {
    json_t *settings;
    json_t *entry; /* its one entry of "serve" or "pull" */
    const char *config;
    bool only_checks;
};

/* If the text is not UTF-8, these print a usage error and return false. */
bool service_set(json_t *object, const char *key, const char *text);
bool service_append(json_t *object, const char *key, const char *text);

/* Takes one of SERVICE_FLAGS. Returns false if its value is wrong, or it is another option. */
bool service_flags_take(struct service_call *call, int option, const char *value);

/* Repeats the entry in `list` ("serve" or "pull"), with each of `values` under `key`. */
bool service_spread(struct service_call *call, const char *list, const char *key, char **values,
                    int count);

/* Has `parse` fill in a call, and runs the service until a signal. Returns the exit status. */
int service_command(const char *list, int (*parse)(int, char **, struct service_call *), int argc,
                    char **argv);

/* What all `weft` commands share: the command table, messages and signals. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/util.h"

enum {
    CLI_OK = 0,
    CLI_FAILED = 1, /* it failed, or found a fault */
    CLI_USAGE = 2,  /* the arguments were wrong */
};

struct command {
    const char *name;
    const char *summary; /* one line, for `weft --help` */
    const char *help;    /* usage, options and an example, for `weft NAME --help` */
    /* argv[0] is the command's name. Returns the exit status. */
    int (*run)(int argc, char **argv);
    bool runs_another; /* it runs another program, which gets all after its name */
};

#define COMMAND(name) extern const struct command command_##name;
#include "cli/commands.def"
#undef COMMAND

bool cli_is_help(const char *argument);

/* Runs a command, or prints its help if an argument before `--` asks for that. */
int cli_run(const struct command *command, int argc, char **argv);
extern const struct command *cli_running;

/* These print one line, "weft COMMAND: ...", to stderr, with control characters made harmless. */
void cli_note(const char *format, ...) PRINTF_LIKE(1, 2);
void cli_complain_of_usage(const char *format, ...) PRINTF_LIKE(1, 2);
#define cli_fail(...) (cli_note(__VA_ARGS__), CLI_FAILED)
#define cli_usage(...) (cli_complain_of_usage(__VA_ARGS__), CLI_USAGE)
#define cli_refuse(...) (cli_complain_of_usage(__VA_ARGS__), false)

/* Prints `value` to stdout and drops the reference: indented on a terminal, else on one line. */
void cli_print_json(json_t *value);

/* From now on SIGINT and SIGTERM interrupt system calls and make cli_stopping() true. */
void cli_catch_signals(void);
bool cli_stopping(void);

/* Also catches SIGHUP and ignores SIGPIPE, for a command that must always clean up. */
void cli_catch_signals_and_hangup(void);

#include "cli/cli.h"

#include <inttypes.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"

static char program[64] = "weft";
static const struct command *running;
static atomic_bool stopping;

bool cli_is_help(const char *argument)
{
    return strcmp(argument, "--help") == 0 || strcmp(argument, "-h") == 0;
}

static bool asks_for_help(int argc, char **argv)
{
    for (int i = 1; i < argc && strcmp(argv[i], "--") != 0; i++)
        if (cli_is_help(argv[i]))
            return true;
    return false;
}

int cli_run(const struct command *command, int argc, char **argv)
{
    snprintf(program, sizeof program, "weft %s", command->name);
    running = command;
    if (command->runs_another || !asks_for_help(argc, argv))
        return command->run(argc, argv);
    fputs(command->help, stdout);
    return CLI_OK;
}

int cli_option(int argc, char **argv, const char *letters, const struct option *options)
{
    /* A leading colon, after any '+', silences getopt and makes it return ':' for no value. */
    char quiet[128];
    const bool in_order = letters[0] == '+';
    snprintf(quiet, sizeof quiet, "%s:%s", in_order ? "+" : "", letters + in_order);

    const int option = getopt_long(argc, argv, quiet, options, NULL);
    if (option != ':' && option != '?')
        return option;
    if (option == '?' && cli_is_help(argv[optind - 1]))
        exit(fputs(running->help, stdout) < 0 || fflush(stdout) != 0 ? CLI_FAILED : CLI_OK);
    if (option == ':')
        cli_complain_of_usage("%s needs a value", argv[optind - 1]);
    else if (optopt && strncmp(argv[optind - 1], "--", 2) != 0)
        cli_complain_of_usage("unknown option -%c", optopt);
    else
        cli_complain_of_usage("unknown option %s", argv[optind - 1]);
    return '?';
}

bool cli_number(const char *flag, const char *text, uint64_t min, uint64_t max, uint64_t *value)
{
    if (text_to_u64(text, min, max, value))
        return true;
    return cli_refuse("%s takes a whole number from %" PRIu64 " to %" PRIu64 ", not '%s'", flag,
                      min, max, text);
}

PRINTF_LIKE(1, 0) static void print_line(const char *format, va_list arguments)
{
    char line[2048];

    vsnprintf(line, sizeof line, format, arguments);
    fprintf(stderr, "%s: %s\n", program, text_printable(line, sizeof line, line));
}

void cli_note(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    print_line(format, arguments);
    va_end(arguments);
}

void cli_complain_of_usage(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    print_line(format, arguments);
    va_end(arguments);
    fprintf(stderr, "Try '%s --help'.\n", program);
}

void cli_print_json(json_t *value)
{
    const size_t layout = isatty(STDOUT_FILENO) ? JSON_INDENT(2) : JSON_COMPACT;

    json_dumpf(value, stdout, layout | JSON_REAL_PRECISION(9));
    putchar('\n');
    fflush(stdout);
    json_decref(value);
}

static void on_signal(int number)
{
    (void)number;
    stopping = true;
}

void cli_catch_signals(void)
{
    const struct sigaction action = {.sa_handler = on_signal};

    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
}

bool cli_stopping(void)
{
    return stopping;
}

void cli_catch_signals_and_hangup(void)
{
    struct sigaction action;

    cli_catch_signals();
    sigaction(SIGTERM, NULL, &action);
    sigaction(SIGHUP, &action, NULL);
    signal(SIGPIPE, SIG_IGN);
}

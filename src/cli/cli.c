/* Help, messages and signals, the same in every command. */
#include "cli/cli.h"

#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"

const struct command *cli_running;
static char program[64] = "weft";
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
    cli_running = command;
    if (command->runs_another || !asks_for_help(argc, argv))
        return command->run(argc, argv);
    fputs(command->help, stdout);
    return CLI_OK;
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

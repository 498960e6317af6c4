/* The entry point of `weft`: finds the command named by the first argument, and runs it. */
#include <stdio.h>
#include <string.h>

#include "cli/cli.h"
#include "cli/faults.h"
#include "cli/licenses.h"

static const struct command *const commands[] = {
#define COMMAND(name) &command_##name,
#include "cli/commands.def"
#undef COMMAND
    NULL,
};

static void print_overview(FILE *out)
{
    fputs("Weft gets data across the fast network that a host really has.\n\n"
          "Usage: weft COMMAND [ARGUMENT]...\n\n",
          out);
    for (const struct command *const *command = commands; *command; command++)
        fprintf(out, "  %-9s%s\n", (*command)->name, (*command)->summary);
    fputs("\n'weft COMMAND --help' explains one, with an example.\n", out);
#ifdef WEFT_PORTABLE
    fputs("This is the portable build, which moves no media. 'weft --licenses' prints its terms.\n",
          out);
#endif
}

static int dispatch(int argc, char **argv)
{
    if (argc < 2) {
        print_overview(stderr);
        return CLI_USAGE;
    }
    if (cli_is_help(argv[1])) {
        print_overview(stdout);
        return CLI_OK;
    }
    if (strcmp(argv[1], "--version") == 0) {
        puts("weft " WEFT_VERSION);
        return CLI_OK;
    }
#ifdef WEFT_PORTABLE
    if (strcmp(argv[1], "--licenses") == 0) {
        fputs(licenses_text(), stdout);
        return CLI_OK;
    }
#endif
    for (const struct command *const *command = commands; *command; command++)
        if (strcmp(argv[1], (*command)->name) == 0)
            return cli_run(*command, argc - 1, argv + 1);
    return cli_usage("unknown command '%s'", argv[1]);
}

int main(int argc, char **argv)
{
#ifndef WEFT_PORTABLE
    cli_contain_faults();
#endif
    const int status = dispatch(argc, argv);

    if ((fflush(stdout) != 0 || ferror(stdout)) && status == CLI_OK)
        return cli_fail("cannot write to stdout: %m");
    return status;
}

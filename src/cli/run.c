/* weft run: starts a program with libweft-shim under it. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"
#include "cli/flags.h"
#include "diagnose/probe/preload.h"

enum {
    CANNOT_EXECUTE = 126,
    NOT_FOUND = 127
}; /* as in the shell */

static int run(int argc, char **argv)
{
    const char *writedata = NULL, *lacking = NULL, *timeout = NULL;
    bool verbose = false;
    uint64_t seconds;
    const struct cli_flag flags[] = {
        {"writedata", .text = &writedata},
        {"lacking", .text = &lacking},
        {"peer-timeout", .text = &timeout},
        {"verbose", 'v', .given = &verbose},
        {0},
    };

    if (!cli_parse(argc, argv, flags) ||
        (timeout && !cli_number("--peer-timeout", timeout, 0, 86400, &seconds)))
        return CLI_USAGE;
    if (writedata && strcmp(writedata, "emulate") != 0 && strcmp(writedata, "decline") != 0 &&
        strcmp(writedata, "off") != 0)
        return cli_usage("--writedata takes emulate, decline or off, not '%s'", writedata);
    if (writedata)
        setenv("WEFT_SHIM_WRITEDATA", writedata, 1);
    if (lacking)
        setenv("WEFT_SHIM_LACKING", lacking, 1);
    if (timeout)
        setenv("WEFT_SHIM_PEER_TIMEOUT", timeout, 1);
    if (verbose)
        setenv("WEFT_SHIM_LOG", "info", 1);
    if (optind == argc)
        return cli_usage("which command?");
    if (!preload_shim())
        return cli_fail("%s", weft_last_error());

    execvp(argv[optind], argv + optind);
    const int error = errno;
    cli_note("cannot run %s: %s", argv[optind], strerror(error));
    return error == ENOENT ? NOT_FOUND : CANNOT_EXECUTE;
}

const struct command command_run = {
    .name = "run",
    .summary = "run a program with a missing fi_writedata emulated or declined",
    .help =
        "Usage: weft run [OPTION]... -- COMMAND...\n\n"
        "Runs an unmodified program with libweft-shim under it, and exits as the program does.\n"
        "A trial finds which providers lack writes with remote data; the others are left alone.\n"
        "Every process that takes part must run this way.\n\n"
        "      --writedata emulate     make such writes work (the default)\n"
        "      --writedata decline     leave the provider out for a program that asks for them\n"
        "      --lacking PROVIDER,...  skip the trial: these lack them, and no others ('none')\n"
        "      --peer-timeout SECONDS  how long a peer has to show that it has the shim\n"
        "                              (default 10; 0 does not check)\n"
        "  -v, --verbose               say what is found and done\n\n"
        "Example:\n  srun weft run -- ./all_reduce_perf -b 8 -e 1G\n",
    .run = run,
    .runs_another = true,
};

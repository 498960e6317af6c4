/* Hands a target to libFuzzer. WEFT_FUZZ_SEEDS names a folder to write the seeds to first. */
#include <limits.h>
#include <signal.h>
#include <stdio.h>

#include "base/file.h"
#include "fuzz/harness/fuzz.h"

int LLVMFuzzerInitialize(int *argc, char ***argv);

static void write_seed(const void *data, size_t size)
{
    static unsigned count;
    char path[PATH_MAX];

    snprintf(path, sizeof path, "%s/seed-%u", getenv("WEFT_FUZZ_SEEDS"), ++count);
    REQUIRE(file_replace(path, data, size, 0644));
}

/* libFuzzer keeps the input on SIGABRT, and knows nothing of SIGSYS. */
static void on_forbidden_call(int number)
{
    abort();
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    REQUIRE(signal(SIGSYS, on_forbidden_call) != SIG_ERR && fuzz_start());
    if (getenv("WEFT_FUZZ_SEEDS"))
        fuzz_each_seed(write_seed);
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_run(data, size);
    return 0;
}

/* Runs a target's seeds, then the files that it is given, with no need of libFuzzer. */
#include <stdio.h>

#include "base/file.h"
#include "fuzz/harness/fuzz.h"

static size_t seed_count;

static void run_seed(const void *data, size_t size)
{
    printf("seed %zu\n", ++seed_count);
    REQUIRE(fuzz_run(data, size));
}

int main(int argc, char **argv)
{
    setlinebuf(stdout);
    fuzz_start();
    fuzz_each_seed(run_seed);
    REQUIRE(seed_count > 0);

    for (int i = 1; i < argc; i++) {
        size_t size;
        char *data = file_read(argv[i], 1 << 20, &size);
        REQUIRE(data);
        puts(argv[i]);
        fuzz_run(data, size);
        free(data);
    }
    return 0;
}

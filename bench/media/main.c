/* mxlbench's cases and command line. It prints a line of JSON for each case. */
#include <dlfcn.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "bench.h"

#define FRAME_BYTES 5529600
#define AUDIO_CASE(name, metric, channels)                                                         \
    {                                                                                              \
        name, metric, AUDIO, 1, channels, sizeof(float) * AUDIO_BLOCK *(channels)                  \
    }

static const struct bench_case cases[] = {
    {"video_throughput", THROUGHPUT, VIDEO, 1, 0, FRAME_BYTES},
    {"video_latency", LATENCY, VIDEO, 1, 0, FRAME_BYTES},
    {"slice_latency", LATENCY, VIDEO, 10, 0, FRAME_BYTES / 10},
    {"data_latency", LATENCY, DATA, 1, 0, MXL_DATA_FORMAT_GRAIN_SIZE},
    AUDIO_CASE("audio2_throughput", THROUGHPUT, 2),
    AUDIO_CASE("audio2_latency", LATENCY, 2),
    AUDIO_CASE("audio64_throughput", THROUGHPUT, 64),
    AUDIO_CASE("audio64_latency", LATENCY, 64),
    {"local_grain", LOCAL, DATA, 1, 0, 64},
    AUDIO_CASE("local_audio", LOCAL, 2),
};

static _Noreturn void usage(FILE *out, int status)
{
    fputs("usage: mxlbench [OPTION]... [CASE]...\n"
          "  --provider tcp|shm  default: tcp\n"
          "  --poll              spin on the non-blocking calls\n"
          "  --ms N              timed milliseconds a case, up to 60000 (default: 2000)\n"
          "  --depth N           messages queued before waiting, 1 to 8 (default: 1)\n"
          "  --spoil             spoil one byte, to show that the payload check works\n"
          "  --list              print the cases; by default all are run\n"
          "example: mxlbench --provider shm video_throughput\n",
          out);
    exit(status);
}

static _Noreturn void list_cases(void)
{
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        puts(cases[i].name);
    exit(EXIT_SUCCESS);
}

static bool take_option(int option, struct settings *settings)
{
    uint64_t ms = 0;

    switch (option) {
    case 'p':
        settings->provider =
            strcmp(optarg, "shm") == 0 ? MXL_FABRICS_PROVIDER_SHM : MXL_FABRICS_PROVIDER_TCP;
        return strcmp(optarg, "shm") == 0 || strcmp(optarg, "tcp") == 0;
    case 'm':
        settings->duration_ns = text_to_u64(optarg, 1, 60000, &ms) ? ms * NS_PER_MS : 0;
        return settings->duration_ns != 0;
    case 'd':
        return text_to_u64(optarg, 1, 8, &settings->depth);
    case 'P':
        settings->poll = true;
        return true;
    case 'x':
        settings->spoil = true;
        return true;
    case 'l':
        list_cases();
    case 'h':
        usage(stdout, EXIT_SUCCESS);
    default:
        return false;
    }
}

/* Returns a bit for each case to run. */
static unsigned parse_arguments(int argc, char **argv, struct settings *settings)
{
    static const struct option options[] = {
        {"provider", required_argument, NULL, 'p'}, {"ms", required_argument, NULL, 'm'},
        {"depth", required_argument, NULL, 'd'},    {"poll", no_argument, NULL, 'P'},
        {"spoil", no_argument, NULL, 'x'},          {"list", no_argument, NULL, 'l'},
        {"help", no_argument, NULL, 'h'},           {0},
    };
    unsigned chosen = 0;

    for (int option; (option = getopt_long(argc, argv, "h", options, NULL)) != -1;)
        if (!take_option(option, settings))
            usage(stderr, 2);
    for (int word = optind; word < argc; word++) {
        size_t i = 0;

        while (i < COUNT_OF(cases) && strcmp(argv[word], cases[i].name) != 0)
            i++;
        if (i == COUNT_OF(cases))
            usage(stderr, 2);
        chosen |= 1u << i;
    }
    return chosen != 0 ? chosen : UINT_MAX;
}

static json_t *library_of(const char *function)
{
    char path[PATH_MAX];
    Dl_info library;

    if (!dladdr(dlsym(RTLD_DEFAULT, function), &library) || !realpath(library.dli_fname, path))
        return json_null();
    return json_string(path);
}

static bool report_case(const struct bench_case *test, const struct settings *settings)
{
    mxlVersionType version = {.full = ""};

    mxlGetVersion(&version);
    json_t *line = json_pack("{ss ss sb sI ss so so}", "case", test->name, "provider",
                             settings->provider == MXL_FABRICS_PROVIDER_SHM ? "shm" : "tcp", "poll",
                             settings->poll, "depth", (json_int_t)settings->depth, "version",
                             version.full, "libmxl", library_of("mxlGetVersion"), "libmxl_fabrics",
                             library_of("mxlFabricsCreateInstance"));
    json_object_update_new(line, run_case(test, settings));
    json_dumpf(line, stdout, JSON_COMPACT | JSON_REAL_PRECISION(6));
    putchar('\n');
    fflush(stdout);

    const bool passed = json_object_get(line, "figures") != NULL;
    json_decref(line);
    return passed;
}

static void note_signal(int number)
{
    (void)number;
    interrupted = 1;
}

int main(int argc, char **argv)
{
    struct settings settings = {
        .provider = MXL_FABRICS_PROVIDER_TCP,
        .duration_ns = 2 * NS_PER_S,
        .depth = 1,
    };
    const unsigned chosen = parse_arguments(argc, argv, &settings);
    bool passed = true;

    signal(SIGINT, note_signal);
    signal(SIGTERM, note_signal);
    for (size_t i = 0; i < COUNT_OF(cases) && !interrupted; i++)
        if (chosen & 1u << i)
            passed = report_case(&cases[i], &settings) && passed;
    return passed && !interrupted ? EXIT_SUCCESS : EXIT_FAILURE;
}

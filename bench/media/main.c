/*
 * mxlbench runs the benchmark's cases on any library that has the MXL ABI, and prints one line of
 * JSON for each case.
 */
#include <dlfcn.h>
#include <getopt.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/text.h"
#include "measure/bench/bench.h"

static volatile sig_atomic_t interrupted;

static _Noreturn void usage(FILE *out, int status)
{
    fputs("usage: mxlbench [OPTION]... [CASE]...\n"
          "  --provider tcp|shm  default: tcp\n"
          "  --encrypt           with Weft's option \"encrypt\"\n"
          "  --poll              spin on the non-blocking calls\n"
          "  --ms N              timed milliseconds per case, up to 60000 (default: 1000)\n"
          "  --depth N           messages queued before waiting, 1 to 8 (default: 1)\n"
          "  --height N          height of the 16:9 video, 90 to 4320 (default: 1080)\n"
          "  --targets N         processes that each get every message, up to 16 (default: 1)\n"
          "  --flows N           flows, each with its own links, up to 200 (default: 1)\n"
          "  --spoil             corrupt one byte, to show that the payload check works\n"
          "  --list              print the cases; by default all are run\n"
          "example: mxlbench --provider shm video_throughput\n",
          out);
    exit(status);
}

static _Noreturn void list_cases(void)
{
    for (const struct bench_case *test = bench_cases; test->name; test++)
        puts(test->name);
    exit(EXIT_SUCCESS);
}

static bool take_option(int option, struct bench_settings *settings)
{
    uint64_t number = 0;

    switch (option) {
    case 'p':
        settings->provider =
            strcmp(optarg, "shm") == 0 ? MXL_FABRICS_PROVIDER_SHM : MXL_FABRICS_PROVIDER_TCP;
        return strcmp(optarg, "shm") == 0 || strcmp(optarg, "tcp") == 0;
    case 'm':
        settings->duration_ns =
            text_to_u64(optarg, 1, BENCH_MAX_MS, &number) ? number * NS_PER_MS : 0;
        return settings->duration_ns != 0;
    case 'd':
        return text_to_u64(optarg, 1, 8, &settings->depth);
    case 'H':
        settings->height =
            text_to_u64(optarg, 90, BENCH_MAX_HEIGHT, &number) ? (uint32_t)number : 0;
        settings->width = settings->height * 16 / 9;
        return settings->height != 0;
    case 't':
        return text_to_u64(optarg, 1, BENCH_MAX_TARGETS, &settings->targets);
    case 'f':
        return text_to_u64(optarg, 1, BENCH_MAX_FLOWS, &settings->flows);
    case 'e':
        settings->options = "{\"encrypt\":true}";
        return true;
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
static unsigned parse_arguments(int argc, char **argv, struct bench_settings *settings)
{
    static const struct option options[] = {
        {"provider", required_argument, NULL, 'p'}, {"ms", required_argument, NULL, 'm'},
        {"depth", required_argument, NULL, 'd'},    {"encrypt", no_argument, NULL, 'e'},
        {"poll", no_argument, NULL, 'P'},           {"spoil", no_argument, NULL, 'x'},
        {"list", no_argument, NULL, 'l'},           {"height", required_argument, NULL, 'H'},
        {"targets", required_argument, NULL, 't'},  {"flows", required_argument, NULL, 'f'},
        {"help", no_argument, NULL, 'h'},           {0},
    };
    unsigned chosen = 0;

    for (int option; (option = getopt_long(argc, argv, "h", options, NULL)) != -1;)
        if (!take_option(option, settings))
            usage(stderr, 2);
    for (int word = optind; word < argc; word++) {
        const struct bench_case *test = bench_find(argv[word]);

        if (!test)
            usage(stderr, 2);
        chosen |= 1u << (test - bench_cases);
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

static bool report_case(const struct bench_case *test, const struct bench_settings *settings)
{
    mxlVersionType version = {.full = ""};
    weft_link_status link = {0};

    mxlGetVersion(&version);
    json_t *line = json_pack("{ss ss sb sI ss so so}", "case", test->name, "provider",
                             settings->provider == MXL_FABRICS_PROVIDER_SHM ? "shm" : "tcp", "poll",
                             settings->poll, "depth", (json_int_t)settings->depth, "version",
                             version.full, "libmxl", library_of("mxlGetVersion"), "libmxl_fabrics",
                             library_of("mxlFabricsCreateInstance"));
    json_object_update_new(line, bench_run(test, settings, &link));
    json_object_update_new(line, json_pack("{sb sb sI sI sI}", "direct", link.direct, "encrypted",
                                           link.encrypted, "height", (json_int_t)settings->height,
                                           "targets", (json_int_t)settings->targets, "flows",
                                           (json_int_t)settings->flows));
    json_dumpf(line, stdout, JSON_COMPACT | JSON_REAL_PRECISION(6));
    putchar('\n');
    fflush(stdout);

    const bool passed = json_object_get(line, "figures") != NULL;
    json_decref(line);
    return passed;
}

static void on_signal(int number)
{
    (void)number;
    interrupted = 1;
}

static bool stopping(void)
{
    return interrupted;
}

int main(int argc, char **argv)
{
    struct bench_settings settings = bench_defaults();

    settings.provider = MXL_FABRICS_PROVIDER_TCP;
    settings.stopping = stopping;

    const unsigned chosen = parse_arguments(argc, argv, &settings);
    bool passed = true;

    signal(SIGINT, on_signal);
    signal(SIGTERM, on_signal);
    for (size_t i = 0; bench_cases[i].name && !interrupted; i++)
        if (chosen & 1u << i)
            passed = report_case(&bench_cases[i], &settings) && passed;
    return passed && !interrupted ? EXIT_SUCCESS : EXIT_FAILURE;
}

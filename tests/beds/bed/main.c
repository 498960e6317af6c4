/* Reads a bed's options, takes its steps, and reports. */
#include <getopt.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/text.h"
#include "beds/bed/bed.h"

static const char usage[] =
    "Usage: bed [OPTION]... STEP:SECONDS...\n"
    "\n"
    "Keeps its domains in the current folder, and prints a report as JSON. It fails if a process\n"
    "dies, or if media has not come back a minute after a fault.\n"
    "\n"
    "Steps: run, idle, cut, kill-target, kill-initiator, stop-target, stop-initiator, random.\n"
    "\n"
    "  --provider NAME, --node ADDRESS, --advertise HOST, --port FIRST, --sdk-protocol, --share\n"
    "  --initiators N, --targets N, --lines N (of 1 KiB), --rate HZ, --history MS, --seed N\n"
    "  --near NAMESPACE, --far NAMESPACE   for initiators and targets; run it on their router\n";

struct bed *bed;

void bed_fail(const char *format, ...)
{
    char text[1024];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    fprintf(stderr, "bed: %s\n", text);
    _exit(1);
}

static unsigned number(unsigned most)
{
    uint64_t value;

    if (!text_to_u64(optarg, 1, most, &value))
        bed_fail("'%s' is no number from 1 to %u", optarg, most);
    return value;
}

static void read_options(int argc, char **argv)
{
    static const struct option options[] = {
        {"provider", 1, NULL, 'p'},   {"node", 1, NULL, 'n'},         {"advertise", 1, NULL, 'a'},
        {"port", 1, NULL, 'P'},       {"sdk-protocol", 0, NULL, 'k'}, {"share", 0, NULL, 'q'},
        {"initiators", 1, NULL, 'i'}, {"targets", 1, NULL, 't'},      {"rate", 1, NULL, 'r'},
        {"history", 1, NULL, 'h'},    {"seed", 1, NULL, 's'},         {"near", 1, NULL, 'N'},
        {"far", 1, NULL, 'F'},        {"lines", 1, NULL, 'l'},        {0},
    };

    for (int option; (option = getopt_long(argc, argv, "", options, NULL)) != -1;) {
        /* clang-format off */
        switch (option) {
        case 'p': bed->provider = optarg; break;
        case 'n': bed->node = optarg; break;
        case 'a': bed->advertise = optarg; break;
        case 'P': bed->port = number(65000); break;
        case 'k': bed->sdk_protocol = true; break;
        case 'q': bed->share = true; break;
        case 'i': bed->initiator_count = (int)number(ENDS_MAX); break;
        case 't': bed->target_count = (int)number(ENDS_MAX); break;
        case 'l': bed->lines = number(4320); break;
        case 'r': bed->rate = number(1000); break;
        case 'h': bed->history_ms = number(60000); break;
        case 's': bed->seed = number(UINT_MAX); break;
        case 'N': bed->near = optarg; break;
        case 'F': bed->far = optarg; break;
        default: bed_fail("%s", usage);
        }
        /* clang-format on */
    }
    if (optind == argc || bed->initiator_count > bed->target_count || SAMPLE_RATE % bed->rate != 0)
        bed_fail("%s", usage);
}

static void cast(struct process *process, const char *name, role_function *role, int number,
                 const char *network)
{
    *process = (struct process){.name = name, .role = role, .number = number, .network = network};
    process_start(process);
}

static void begin(void)
{
    for (int i = 0; i < bed->target_count * FLOWS; i++) {
        bed->lanes[i / FLOWS][i % FLOWS].possible_at = CLOCK_NEVER;
        bed->lanes[i / FLOWS][i % FLOWS].awaited = true;
    }
    cast(&bed->player, "player", play, 0, NULL);
    for (int t = 0; t < bed->target_count; t++) {
        cast(&bed->targets[t], "target", receive, t, bed->far);
        cast(&bed->checkers[t], "checker", check, t, NULL);
    }
    for (int i = 0; i < bed->initiator_count; i++)
        cast(&bed->initiators[i], "initiator", initiate, i, bed->near);
    await_first_media();
}

static void end(void)
{
    bed->over = true;
    alarm(60);
    process_await_end(&bed->player);
    for (int i = 0; i < bed->initiator_count; i++)
        process_await_end(&bed->initiators[i]);
    bed->initiators_gone = true;
    for (int t = 0; t < bed->target_count; t++) {
        process_await_end(&bed->targets[t]);
        process_await_end(&bed->checkers[t]);
    }
}

static json_t *describe(const struct lane *lane)
{
    const weft_link_status *status = &lane->status;

    return json_pack("{sI sI sI sI sI ss sb ss ss}", "good", (json_int_t)lane->good, "wrong",
                     (json_int_t)lane->wrong, "out_of_order", (json_int_t)lane->out_of_order,
                     "missed", (json_int_t)lane->missed, "reconnects",
                     (json_int_t)status->reconnects, "provider", status->provider, "direct",
                     status->direct, "path", weft_link_path_name(status->path), "choice",
                     status->choice);
}

int main(int argc, char **argv)
{
    bed = mmap(NULL, sizeof *bed, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (bed == MAP_FAILED)
        bed_fail("mmap: %m");
    bed->provider = bed->advertise = "";
    bed->node = "127.0.0.1";
    bed->lines = 96;
    bed->rate = 50;
    bed->history_ms = 200;
    bed->seed = bed->initiator_count = bed->target_count = 1;
    read_options(argc, argv);

    json_t *targets = json_array();
    json_t *report =
        json_pack("{sI s[] so}", "seed", (json_int_t)bed->seed, "faults", "targets", targets);
    begin();
    for (int i = optind; i < argc; i++) {
        char *seconds = argv[i];
        const char *name = strsep(&seconds, ":");
        take_step(name, seconds ? (uint64_t)(strtod(seconds, NULL) * NS_PER_S) : 0, report);
    }
    end();

    for (int t = 0; t < bed->target_count; t++)
        json_array_append_new(targets,
                              json_pack("{so so}", "video", describe(&bed->lanes[t][VIDEO]),
                                        "sound", describe(&bed->lanes[t][SOUND])));
    json_dumpf(report, stdout, JSON_REAL_PRECISION(4));
    putchar('\n');
    json_decref(report);
    return 0;
}

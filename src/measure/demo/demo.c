/*
 * The demo's parent process, which starts and supervises the sender and the receiver. It never
 * opens a fabric itself, so it can clean up even if a provider crashes or hangs.
 */
#include <inttypes.h>
#include <mxl/time.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/child.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/file.h"
#include "base/tree.h"
#include "client/definition.h"
#include "measure/demo/shared.h"

enum {
    CHANNELS = 16,
    AUDIO_BLOCKS_PER_SECOND = 100,
    MIN_GRAINS_IN_RING = 8,
};

/* The rings are twice MXL's default length, because both ends and the checks share the cores. */
#define HISTORY_NS (400 * NS_PER_MS)

/* How much longer than the media the children may run, and how long they may take to stop. */
#define SET_UP_LIMIT_NS (180 * NS_PER_S)
#define STOP_LIMIT_NS (10 * NS_PER_S)

static uint64_t history_ns(const struct demo_options *options)
{
    return MAX(HISTORY_NS, mxlIndexToTimestamp(&options->rate, MIN_GRAINS_IN_RING));
}

static uint64_t room_needed(const struct demo_options *options)
{
    const uint64_t frame_size = (uint64_t)format_v210_line_size(options->width) * options->height;
    const uint64_t grains = mxlTimestampToIndex(&options->rate, history_ns(options)) + 1;

    return 2 * (grains * frame_size + (8 << 20));
}

/*
 * Picks the first usual folder with room, since containers often have only 64 MiB in /dev/shm. If
 * none has room, libmxl reports that later.
 */
static const char *choose_folder(const struct demo_options *options)
{
    const char *const usual[] = {"/dev/shm", getenv("XDG_RUNTIME_DIR"), getenv("TMPDIR"), "/tmp"};
    struct statvfs space;

    for (size_t i = 0; !options->folder && i < COUNT_OF(usual); i++)
        if (usual[i] && access(usual[i], W_OK) == 0 && statvfs(usual[i], &space) == 0 &&
            (uint64_t)space.f_bavail * space.f_frsize >= room_needed(options))
            return usual[i];
    return options->folder ? options->folder : usual[0];
}

static bool make_domain(char path[PATH_MAX], const char *folder, const char *name)
{
    char file[PATH_MAX], text[128];

    snprintf(path, PATH_MAX, "%s/%s", folder, name);
    if (snprintf(file, sizeof file, "%s/options.json", path) >= PATH_MAX)
        return FAIL(false, "the path %s is too long", folder);
    if (mkdir(path, 0700) != 0)
        return FAIL(false, "cannot make %s: %m", path);
    snprintf(text, sizeof text, "{\"urn:x-mxl:option:history_duration/v1.0\": %" PRIu64 "}",
             history_ns(&demo->options));
    return file_replace(file, text, strlen(text), 0600);
}

static size_t commits_per_flow(const struct demo_options *options)
{
    return 2 + MAX(mxlTimestampToIndex(&options->rate, options->duration_ns),
                   options->duration_ns * AUDIO_BLOCKS_PER_SECOND / NS_PER_S);
}

/* The arrays of commit times follow the struct in the same shared mapping. */
static void init_shared(const struct demo_options *options)
{
    const struct flow_params params[DEMO_FLOWS] = {
        {MXL_DATA_FORMAT_VIDEO, options->rate, .width = options->width, .height = options->height},
        {.kind = MXL_DATA_FORMAT_AUDIO, .channels = CHANNELS},
        {.kind = MXL_DATA_FORMAT_DATA, .rate = options->rate},
    };
    const char *provider = options->transport.provider;

    demo->options = *options;
    if (!options->transport.node && !(provider && strcmp(provider, "shm") == 0) &&
        !demo_is_on_verbs(&options->transport))
        demo->options.transport.node = "127.0.0.1";
    for (size_t i = 0; i < DEMO_FLOWS; i++) {
        struct demo_shared_flow *flow = &demo->flows[i];
        flow->definition = definition_from_params(&params[i]);
        definition_supply_id(flow->definition);
        definition_supply_group_hint(flow->definition, "weft demo");
        flow->commit_limit = commits_per_flow(options);
        flow->commit_times = (_Atomic uint64_t *)(demo + 1) + i * flow->commit_limit;
    }
}

/* Returns 0 on failure. */
static pid_t spawn(void (*work)(void))
{
    const pid_t child = child_fork(SIGKILL);

    if (child == 0) {
        work();
        _exit(EXIT_SUCCESS);
    }
    if (child > 0)
        return child;
    weft_error_set("cannot start a process: %m");
    demo_fail();
    return 0;
}

static void reap(pid_t *child, const char *name)
{
    int status;

    if (!*child || !child_try_reap(*child, &status))
        return;
    *child = 0;
    if (status == 0)
        return;
    if (WIFSIGNALED(status))
        weft_error_set("the %s died: %s", name, strsignal(WTERMSIG(status)));
    else
        weft_error_set("the %s exited with %d", name, WEXITSTATUS(status));
    demo_fail();
}

static void supervise(void)
{
    static const char *const names[] = {"receiver", "sender"};
    uint64_t deadline = clock_deadline(demo->options.duration_ns + SET_UP_LIMIT_NS);

    fflush(NULL);
    pid_t children[] = {spawn(demo_receiver_main), spawn(demo_sender_main)};
    while (children[0] || children[1]) {
        const bool overdue = clock_now_ns() >= deadline;
        if (overdue || demo->options.stopping()) {
            weft_error_set(overdue ? "it did not end by itself" : "stopped before the end");
            demo_fail();
        }
        if (demo->failed)
            deadline = MIN(deadline, clock_deadline(STOP_LIMIT_NS));
        poll(NULL, 0, 20);
        for (size_t i = 0; i < COUNT_OF(children); i++) {
            if (overdue && children[i])
                kill(children[i], SIGKILL);
            reap(&children[i], names[i]);
        }
    }
}

static bool run_in_new_folder(const char *parent)
{
    char folder[PATH_MAX];

    snprintf(folder, sizeof folder, "%s/weft-demo.XXXXXX", parent);
    if (!mkdtemp(folder))
        return FAIL(false, "cannot make a folder in %s: %m", parent);
    if (make_domain(demo->source_domain, folder, "source") &&
        make_domain(demo->mirror_domain, folder, "mirror"))
        supervise();
    else
        demo_fail();
    tree_remove(folder);
    return !demo->failed || FAIL(false, "%s", demo->error);
}

bool demo_run(const struct demo_options *options, struct demo_result *result)
{
    const size_t size = sizeof *demo + DEMO_FLOWS * commits_per_flow(options) * sizeof(uint64_t);

    demo = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (demo == MAP_FAILED)
        return FAIL(false, "cannot map %zu bytes for the demo: %m", size);
    init_shared(options);
    const bool ran = run_in_new_folder(choose_folder(options));
    *result = demo->result;
    for (size_t i = 0; i < DEMO_FLOWS; i++)
        json_decref(demo->flows[i].definition);
    munmap(demo, size);
    return ran;
}

bool demo_check_result(const struct demo_result *result)
{
    char name[FORMAT_TEXT_SIZE];

    for (const struct demo_flow *flow = result->flows; flow < result->flows + DEMO_FLOWS; flow++) {
        const char *unit = flow_unit_name(&flow->info);
        const uint64_t counted =
            flow->sender.lost + flow->sender.flagged + flow->receiver.lost + flow->receiver.flagged;
        flow_describe(&flow->info, name);
        if (flow->wrong > 0)
            return FAIL(false, "%s: %" PRIu64 " %ss were wrong, the first %s", name, flow->wrong,
                        unit, flow->first_wrong);
        if (flow->silent > counted)
            return FAIL(false,
                        "%s: %" PRIu64 " samples were silent, but the link counted only %" PRIu64,
                        name, flow->silent, counted);
        if (flow->good == 0)
            return FAIL(false, "%s: no %s arrived in time; try a smaller --size or --rate", name,
                        unit);
    }
    return true;
}

/*
 * Fuzzes a puller with a server's answers. An input is JSON that lists them. The puller takes only
 * one flow, whose id is fixed here, so no path comes from the input. This file stands in for
 * libcurl's calls, the mirror's target and the workers.
 */
#include <sys/resource.h>

#include "base/json_fields.h"
#include "base/tree.h"
#include "fuzz/harness/fuzz.h"
#include "service/metrics.h"
#include "service/report.h"

#define ID "5eed0000-0000-4000-8000-00000000000a"

WRAPS(http_client_finish);
WRAPS(mirror_open);
WRAPS(workers_have_room);
WRAPS(queues_start);
WRAPS(lanes_join_to_receive);
WRAPS(task_start);
WRAPS(task_stop);
WRAPS(task_sample);

static struct pull *pull;
static json_t *next_answer;

json_t *__wrap_http_client_finish(struct http_client *client, CURLcode result,
                                  struct oper_status *why)
{
    json_t *answer = next_answer;

    next_answer = NULL;
    return answer;
}

bool __wrap_mirror_open(struct mirror *mirror, const struct written_flow *flow,
                        mxlFabricsInstance fabrics, const struct transport *transport)
{
    REQUIRE(strcmp(flow->info.id, ID) == 0);
    *mirror = (struct mirror){.flow = flow, .info = strdup("{}")};
    return true;
}

bool __wrap_workers_have_room(const struct workers *workers, size_t descriptors)
{
    return true;
}

bool __wrap_queues_start(struct queues *queues, mxlFabricsInstance fabrics, struct workers *workers)
{
    return true;
}

struct lane *__wrap_lanes_join_to_receive(struct lanes *lanes, const struct flow_info *flow,
                                          const struct transport *transport,
                                          struct workers *workers)
{
    return FAIL(NULL, "there are no lanes here");
}

bool __wrap_task_start(struct task *task, struct workers *workers, task_step *step,
                       mxlFlowReader reader, double load)
{
    REQUIRE(!task->worker && load > 0);
    task->worker = (struct worker_thread *)task;
    return true;
}

void __wrap_task_stop(struct task *task)
{
    task->worker = NULL;
}

void __wrap_task_sample(const struct task *task, struct link_sample *sample)
{
    *sample = (struct link_sample){0};
}

static CURLMcode add_or_remove(CURLM *transfers, CURL *easy)
{
    return CURLM_OK;
}

static CURLMcode perform_all(CURLM *transfers, int *count)
{
    return CURLM_OK;
}

static CURLcode perform_one(CURL *easy)
{
    return CURLE_OK;
}

static CURLMsg *next_message(CURLM *transfers, int *count)
{
    static CURLMsg message;

    message.easy_handle = pull->client->easy;
    return next_answer ? &message : NULL;
}

PRINTF_LIKE(1, 2) static void ignore_line(const char *format, ...)
{
}

/* No media has come, so whatever the server says, nothing is live. */
static void check_status(void)
{
    json_t *status = json_pack("{s[] s[]}", "sources", "flows");

    report_puller(&pull->puller, status);
    report_mirrors(status, SIZE_MAX);
    REQUIRE(json_array_size(json_object_get(status, "sources")) == 1);
    REQUIRE(json_array_size(json_object_get(status, "flows")) == 1);
    const json_t *flow = json_array_get(json_object_get(status, "flows"), 0);
    REQUIRE(strcmp(text_of(flow, "id"), ID) == 0 && strcmp(text_of(flow, "state"), "live") != 0);
    REQUIRE(text_is_printable(text_of(flow, "label")) &&
            text_is_printable(text_of(flow, "reason")));
    char *metrics = metrics_write(status, &(size_t){0});
    REQUIRE(metrics);
    free(metrics);
    json_decref(status);
}

/* Returns whether a mirror was made. */
static bool receive_all(const json_t *answers, struct control_loop *loop)
{
    bool mirrored = false;

    loop->now = clock_now_ns();
    pull_update(pull, loop);
    for (size_t i = 0; i < MIN(json_array_size(answers), 8); i++) {
        next_answer = json_incref(json_array_get(answers, i));
        pulls_receive(pull->transfers, loop);
        loop->now += RETRY_NS;
        loop->busy_since = 0;
        pull_update(pull, loop);
        destinations_update(loop);
        check_status();
        mirrored |= task_is_running(&((struct replica *)pull->puller.replicas.items[0])->task);
    }
    return mirrored;
}

bool fuzz_one(const char *data, size_t size)
{
    static const char shortest[] = "{\"urn:x-mxl:option:history_duration/v1.0\": 1}";
    static struct control_loop loop = {.log = ignore_line, .is_tick = true};
    static CURLM *transfers;
    json_t *input = json_loadb(data, size, 0, NULL);
    json_t *entry = json_pack("{ss ss}", "url", "mxl://server?id=" ID, "domain", fuzz_path("d"));
    struct rlimit files;

    REQUIRE((pull = pull_open(entry, &transfers)));
    curl.multi_add_handle = curl.multi_remove_handle = add_or_remove;
    curl.multi_perform = perform_all;
    curl.multi_info_read = next_message;
    curl.easy_perform = perform_one;

    /* These two keep every mirror small. */
    fuzz_file("d/options.json", shortest, strlen(shortest));
    REQUIRE(getrlimit(RLIMIT_FSIZE, &files) == 0);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){1 << 17, files.rlim_max});
    const bool mirrored = receive_all(json_object_get(input, "answers"), &loop);
    setrlimit(RLIMIT_FSIZE, &files);

    pull_close(pull);
    REQUIRE(tree_remove(fuzz_path("d")));
    json_decref(entry);
    json_decref(input);
    return mirrored;
}

#define LISTING(generation)                                                                        \
    "{'revision': " #generation ", 'time_ns': 1, 'has_links': true, 'trouble': '', 'flows': "      \
    "[{'id': '" ID "', 'generation': " #generation ", 'label': 'a', 'group': 'a:b', 'state': "     \
    "'live', 'reason': ''}], 'hindrances': {'" ID "': {'state': 'refused', 'reason': 'no'}}, "
#define DESCRIPTION(generation, media)                                                             \
    "'descriptions': [{'id': '" ID "', 'generation': " #generation ", 'commit_batch': 2, "         \
    "'sync_batch': 4, 'via': [{'id': 'x', 'name': 'server:/d'}], 'definition': '{\\'id\\':\\'" ID  \
    "\\',\\'label\\':\\'a\\',\\'tags\\':{\\'urn:x-nmos:tag:grouphint/v1.0\\':[\\'a:b\\']},"        \
    "\\'format\\':\\'urn:x-nmos:format:" media "}'}]}"
#define AUDIO "audio\\',\\'sample_rate\\':{\\'numerator\\':48000},\\'bit_depth\\':64"
#define VIDEO                                                                                      \
    "video\\',\\'media_type\\':\\'video/v210\\',\\'grain_rate\\':{\\'numerator\\':25},"            \
    "\\'frame_width\\':6,\\'frame_height\\':4"

void fuzz_seeds(void)
{
    fuzz_seed_json("{'answers': [" LISTING(1) DESCRIPTION(1, AUDIO) ", {'revision': 1}]}");
    fuzz_seed_json("{'answers': [" LISTING(1) DESCRIPTION(1, VIDEO) ", " LISTING(2)
                       DESCRIPTION(2, AUDIO) ", {'revision': 3, 'flows': []}]}");
}

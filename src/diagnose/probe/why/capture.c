/*
 * Runs a program under the shim, and keeps the job's report up to date.
 *
 * As a rank of a job, this process can be killed as soon as any rank's MPI_Init aborts. So the shim
 * holds the program after each call, while the output is rewritten as if the program had failed
 * there. Whenever the job is killed, the file already has the report.
 */
#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/child.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/json_fields.h"
#include "base/random.h"
#include "base/tree.h"
#include "diagnose/hints/settings.h"
#include "diagnose/probe/launcher.h"
#include "diagnose/probe/preload.h"
#include "diagnose/probe/why/program.h"

/* How long a command has after SIGTERM, and how long a rank that has ended waits for the others. */
#define PATIENCE_NS (3 * NS_PER_S)

struct why_capture {
    const struct why_request *request;
    struct ledger ledger;
    char output[PATH_MAX]; /* absolute */
    bool saves;            /* the report goes to `output` */
    char rank[24];
    uint32_t size;    /* of the job, or 0 if that is unknown */
    char records[64]; /* how the names of this command's records start */
    int listener;     /* on which the shim asks to go on, or -1 */
    char listener_name[16];
};

static bool choose_output(struct why_capture *capture, bool is_rank, uint64_t job)
{
    const char *given = capture->request->output, *temporary = getenv("TMPDIR");
    char folder[PATH_MAX], name[64];

    snprintf(name, sizeof name, "weft-why.%016" PRIx64 ".%s", job,
             capture->request->json ? "json" : "txt");
    capture->saves = given || is_rank;
    /* The working folder is the likeliest to be shared by all nodes. */
    if (given && *given == '/')
        folder[0] = '\0';
    else if (!given && (!is_rank || access(".", W_OK) != 0))
        text_copy(folder, sizeof folder, temporary && *temporary == '/' ? temporary : "/tmp");
    else if (!getcwd(folder, sizeof folder))
        return FAIL(false, "cannot find the working folder: %m");
    return snprintf(capture->output, sizeof capture->output, "%s%s%s", folder, *folder ? "/" : "",
                    given ? given : name) < PATH_MAX ||
           FAIL(false, "the path of the output is too long");
}

static bool listen_for_shim(struct why_capture *capture)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    socklen_t size = sizeof address;

    /* Bound without a name, a socket gets an abstract one. */
    capture->listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (capture->listener < 0 ||
        bind(capture->listener, (struct sockaddr *)&address, sizeof address.sun_family) != 0 ||
        listen(capture->listener, SOMAXCONN) != 0 ||
        getsockname(capture->listener, (struct sockaddr *)&address, &size) != 0)
        return FAIL(false, "cannot make a socket: %m");
    text_copy(capture->listener_name, sizeof capture->listener_name, address.sun_path + 1);
    return true;
}

/* Saves the state and the report. The ledger must be locked. */
static bool save(const struct why_capture *capture)
{
    /* Once a rank has presented a failure, the launcher's killing of the rest is no news. */
    if (flag_of(capture->ledger.state, "presented"))
        return true;
    json_t *report = summary_of(capture->ledger.state);
    const bool saved = ledger_save(&capture->ledger) &&
                       (!capture->saves || output_save(report, capture->request, capture->output));

    json_decref(report);
    return saved;
}

static bool join(struct why_capture *capture)
{
    if (!ledger_lock(&capture->ledger))
        return false;
    json_t *state = capture->ledger.state, *ranks = json_object_get(state, "ranks");

    /* A script that a launcher has started may run one `weft why` after another. */
    if (json_object_get(ranks, capture->rank)) {
        json_object_clear(ranks);
        json_object_clear(json_object_get(state, "processes"));
        json_object_clear(json_object_get(state, "outcomes"));
        json_object_del(state, "presented");
    }
    json_object_set_new(ranks, capture->rank, json_null());
    const bool saved = save(capture);
    ledger_unlock(&capture->ledger);
    return saved;
}

/* Returns an array of [name, steps, outcome] for the command's processes. */
static json_t *examine(const struct why_capture *capture, const int *status)
{
    const struct replayer replayer = {capture->ledger.folder, capture->request->libfabric};
    DIR *folder = opendir(capture->ledger.folder);
    json_t *found = json_array();
    char path[2 * PATH_MAX];

    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        if (strncmp(entry->d_name, capture->records, strlen(capture->records)) != 0)
            continue;
        snprintf(path, sizeof path, "%s/%s", capture->ledger.folder, entry->d_name);
        json_t *steps = record_read(path);
        if (json_array_size(steps) > 0)
            json_array_append_new(
                found, json_pack("[o, O, o]", text_json(entry->d_name), steps,
                                 outcome_of(&replayer, steps, status && *status == 0,
                                            status ? capture->request->detail : WHY_CAUSE_ONLY)));
        json_decref(steps);
    }
    if (folder)
        closedir(folder);
    return found;
}

/* `status` is the command's wait status, or NULL while it runs. */
static bool update(struct why_capture *capture, const int *status)
{
    json_t *found = examine(capture, status), *item;
    bool saved = ledger_lock(&capture->ledger);
    size_t i;

    if (saved) {
        json_t *state = capture->ledger.state;
        json_array_foreach (found, i, item)
            ledger_enter(&capture->ledger, json_string_value(json_array_get(item, 0)),
                         json_array_get(item, 1), json_incref(json_array_get(item, 2)));
        json_object_set_new(json_object_get(state, "ranks"), capture->rank,
                            status ? json_integer(*status) : json_null());
        saved = save(capture);
        ledger_unlock(&capture->ledger);
    }
    json_decref(found);
    return saved;
}

static bool prepare(const void *context)
{
    const struct why_capture *capture = context;
    char records[2 * PATH_MAX];

    snprintf(records, sizeof records, "%s/%s", capture->ledger.folder, capture->records);
    setenv("WEFT_SHIM_CAPTURE", records, 1);
    if (capture->listener >= 0)
        setenv("WEFT_SHIM_HOLD", capture->listener_name, 1);
    signal(SIGPIPE, SIG_DFL);
    /* Standard output is for the report. */
    return dup2(STDERR_FILENO, STDOUT_FILENO) >= 0;
}

/* Returns the command's wait status. */
static int supervise(struct why_capture *capture, pid_t child)
{
    int status;

    while (!child_try_reap(child, &status)) {
        if (capture->request->stopping()) {
            child_end(child, PATIENCE_NS);
            /* A launcher may well exit with 0 when it is told to end its job. */
            return child_try_reap(child, &status) && status != 0 ? status : SIGTERM;
        }
        const int held = poll(&(struct pollfd){capture->listener, POLLIN, 0}, 1, 10) > 0
                             ? accept4(capture->listener, NULL, NULL, SOCK_CLOEXEC)
                             : -1;
        if (held >= 0) {
            update(capture, NULL); /* the last update reports a failure that lasts */
            close(held);
        }
    }
    return status;
}

static size_t count_ended(json_t *ranks)
{
    const json_t *status;
    const char *rank;
    size_t count = 0;

    json_object_foreach (ranks, rank, status)
        count += json_is_integer(status);
    return count;
}

/* `others_run` says that ranks may yet come, and must then find that the report is final. */
static void clean_up(const struct why_capture *capture, const json_t *report, bool others_run)
{
    if (!others_run)
        tree_remove(capture->ledger.folder);
    /* A launcher that is ending a failed job may no longer pass on what we print. */
    if (!capture->request->output && strcmp(text_of(report, "outcome"), "failed") != 0)
        unlink(capture->output);
}

/*
 * The last rank to end presents the report. So does one that has failed, after a short wait, since
 * its exit will end the job; and one that seems to be the last, if the nodes share no folder.
 */
static json_t *present_once(struct why_capture *capture, bool failed)
{
    const uint64_t deadline = clock_deadline(PATIENCE_NS);
    json_t *report = NULL;

    while (!report && ledger_lock(&capture->ledger)) {
        json_t *state = capture->ledger.state, *ranks = json_object_get(state, "ranks");
        const size_t ended = count_ended(ranks), started = json_object_size(ranks);
        const bool late = clock_now_ns() >= deadline || capture->request->stopping();
        const bool presented = flag_of(state, "presented");

        if (!presented && (ended == capture->size || (late && (failed || ended == started)))) {
            report = summary_of(state);
            json_object_set_new(state, "presented", json_true());
            ledger_save(&capture->ledger);
            clean_up(capture, report, failed && ended != capture->size);
        } else if (presented || late) {
            report = json_null();
        }
        ledger_unlock(&capture->ledger);
        if (!report)
            usleep(50000);
    }
    return report;
}

static json_t *run(struct why_capture *capture, bool *rank_failed)
{
    char **command = capture->request->command;
    const pid_t child = child_exec((const char *const *)command, prepare, capture);

    if (child < 0)
        return FAIL(NULL, "cannot run %s: %m", command[0]);
    const int status = supervise(capture, child);
    *rank_failed = status != 0 && capture->listener >= 0;
    json_t *report = update(capture, &status) ? present_once(capture, status != 0) : NULL;
    if (json_is_null(report) && capture->size == 1)
        return FAIL(NULL, "%s is gone; has another weft why the same --output?",
                    capture->ledger.folder);
    return report;
}

json_t *capture_command(const struct why_request *request, bool *rank_failed)
{
    const int64_t rank = settings_rank();
    struct why_capture capture = {.request = request,
                                  .ledger.lock = -1,
                                  .size = rank < 0 ? 1 : settings_size(),
                                  .listener = -1};
    uint64_t job = rank < 0 ? 0 : launcher_job();
    json_t *report = NULL;

    snprintf(capture.rank, sizeof capture.rank, "%" PRId64, rank);
    snprintf(capture.records, sizeof capture.records, "calls.%s.%d.", capture.rank, getpid());
    setenv("WEFT_SHIM_WRITEDATA", "off", 1); /* for the replays too, which inherit the shim */
    if ((rank >= 0 || random_fill(&job, sizeof job)) && preload_shim() &&
        choose_output(&capture, rank >= 0, job) && (rank < 0 || listen_for_shim(&capture)) &&
        ledger_open(&capture.ledger, capture.output, job) && join(&capture)) {
        if (rank == 0 && !request->output)
            request->announce(capture.output);
        report = run(&capture, rank_failed);
    }
    if (!report && capture.ledger.lock >= 0 && capture.size == 1)
        tree_remove(capture.ledger.folder);
    if (capture.ledger.lock >= 0)
        close(capture.ledger.lock);
    if (capture.listener >= 0)
        close(capture.listener);
    return report;
}

/*
 * Explains a recorded call of fi_getinfo by running `weft why` with its hints as flags. That takes
 * a new program, because libfabric and the loader each read the environment only once, and the
 * recorded process may have had another environment, and another libfabric, than its neighbours.
 */
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/child.h"
#include "base/hash.h"
#include "base/json.h"
#include "base/json_fields.h"
#include "diagnose/hints/settings.h"
#include "diagnose/probe/why/program.h"

struct replay_child {
    const json_t *settings;
    int output;
};

static bool prepare(const void *context)
{
    const struct replay_child *child = context;
    const json_t *setting;
    size_t i;

    for (char **variable = environ; *variable;) {
        char *name = settings_is_recorded(*variable) && strchr(*variable, '=')
                         ? strndup(*variable, strcspn(*variable, "="))
                         : NULL;
        if (!name || unsetenv(name) != 0)
            variable++;
        free(name);
    }
    json_array_foreach (child->settings, i, setting)
        putenv((char *)json_string_value(setting));
    unsetenv("FI_LOG_LEVEL");
    return dup2(child->output, STDOUT_FILENO) >= 0;
}

static json_t *arguments_of(const struct replayer *replayer, const json_t *step,
                            const char *provider)
{
    json_t *arguments =
        json_pack("[s, s, s, s, s]", "/proc/self/exe", "why", "--json", "--libfabric",
                  replayer->libfabric ? replayer->libfabric : text_of(step, "library"));
    uint64_t api = 0;

    for (size_t i = 0; i < HINT_COUNT; i++) {
        const char *name = hint_fields[i].name;
        const char *value = i == HINT_PROVIDER && provider ? provider : text_or_null(step, name);
        /* Left out, a mode would accept everything. */
        if (!value && hint_fields[i].kind == HINT_ACCEPTED)
            value = "0";
        if (i == HINT_API && value && text_to_u64(value, 0, UINT32_MAX, &api))
            json_array_append_new(arguments, json_sprintf("--api=%u.%u", FI_MAJOR((uint32_t)api),
                                                          FI_MINOR((uint32_t)api)));
        else if (value)
            json_array_append_new(arguments, json_sprintf("--%s=%s", name, value));
    }
    return arguments;
}

static uint64_t hash_texts(uint64_t hash, const json_t *texts)
{
    const json_t *text;
    size_t i;

    json_array_foreach (texts, i, text)
        hash = hash_more(hash, json_string_value(text), json_string_length(text) + 1);
    return hash;
}

static void run(const json_t *arguments, const struct replay_child *child)
{
    const char *argv[HINT_COUNT + 6] = {0};

    for (size_t i = 0; i < json_array_size(arguments); i++)
        argv[i] = json_string_value(json_array_get(arguments, i));
    const pid_t pid = child_exec(argv, prepare, child);
    if (pid > 0)
        child_reap(pid);
}

json_t *replay(const struct replayer *replayer, const json_t *step, const char *provider)
{
    json_t *arguments = arguments_of(replayer, step, provider), *report = NULL;
    char host[HOST_NAME_MAX + 1] = "", path[PATH_MAX + 32];
    struct replay_child child = {json_object_get(step, "setting"), -1};

    gethostname(host, sizeof host - 1);
    const uint64_t key = hash_more(HASH_START, host, strlen(host));
    snprintf(path, sizeof path, "%s/replay.%016" PRIx64, replayer->folder,
             hash_texts(hash_texts(key, arguments), child.settings));

    /* The first rank to get the lock does the work. Reading the file releases the lock. */
    child.output = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (arguments && child.output >= 0 && TEMP_FAILURE_RETRY(lockf(child.output, F_LOCK, 0)) == 0) {
        if (lseek(child.output, 0, SEEK_END) == 0)
            run(arguments, &child);
        report = json_parse_file(path);
    }
    if (child.output >= 0)
        close(child.output);

    json_t *call = json_incref(json_array_get(json_object_get(report, "calls"), 0));
    json_object_set(call, "libfabric", json_object_get(report, "libfabric"));
    json_decref(report);
    json_decref(arguments);
    return call;
}

void replay_ahead(const struct replayer *replayer, const json_t *steps, size_t first)
{
    pid_t children[REPLAYS_AT_ONCE];
    size_t count = 0;

    for (; count < REPLAYS_AT_ONCE && first + count < json_array_size(steps); count++) {
        children[count] = child_fork(SIGKILL);
        if (children[count] == 0)
            _exit(!replay(replayer, json_array_get(steps, first + count), NULL));
    }
    for (size_t i = 0; i < count; i++)
        if (children[i] > 0)
            child_reap(children[i]);
}

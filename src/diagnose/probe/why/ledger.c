/* The folder in which the ranks of a job keep their records, and their common state. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/json.h"
#include "base/json_fields.h"
#include "base/tree.h"
#include "diagnose/probe/why/program.h"

enum {
    JOB_DIGITS = 16
};

/* A job that is killed leaves its folder behind, until the next one writes to the same file. */
static void remove_earlier(const char *folder)
{
    const char *name = strrchr(folder, '/') + 1;
    char *parent = strndup(folder, (size_t)(name - folder)), path[2 * PATH_MAX];
    DIR *listing = parent ? opendir(parent) : NULL;

    for (const struct dirent *entry; listing && (entry = readdir(listing));) {
        snprintf(path, sizeof path, "%s%s", parent, entry->d_name);
        if (strlen(entry->d_name) == strlen(name) && strcmp(entry->d_name, name) != 0 &&
            strncmp(entry->d_name, name, strlen(name) - JOB_DIGITS) == 0)
            tree_remove(path);
    }
    if (listing)
        closedir(listing);
    free(parent);
}

bool ledger_open(struct ledger *ledger, const char *beside, uint64_t job)
{
    const char *name = strrchr(beside, '/') + 1;
    char path[PATH_MAX + 8];
    struct stat status;

    if (snprintf(ledger->folder, PATH_MAX - NAME_MAX, "%.*s.%s.weft-why.%0*" PRIx64,
                 (int)(name - beside), beside, name, JOB_DIGITS, job) >= PATH_MAX - NAME_MAX)
        return FAIL(false, "the path %s is too long", beside);
    if (mkdir(ledger->folder, 0700) == 0)
        remove_earlier(ledger->folder);
    else if (errno != EEXIST)
        return FAIL(false, "cannot write beside %s: %m", beside);
    if (lstat(ledger->folder, &status) != 0 || !S_ISDIR(status.st_mode) ||
        status.st_uid != geteuid())
        return FAIL(false, "%s is not a folder of yours", ledger->folder);
    snprintf(path, sizeof path, "%s/lock", ledger->folder);
    ledger->lock = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    return ledger->lock >= 0 || FAIL(false, "cannot make %s: %m", path);
}

bool ledger_lock(struct ledger *ledger)
{
    char path[PATH_MAX + 8];

    /* Unlike flock, these locks hold between the nodes of every common parallel file system. */
    if (TEMP_FAILURE_RETRY(lockf(ledger->lock, F_LOCK, 0)) != 0)
        return FAIL(false, "cannot lock a file in %s: %m", ledger->folder);
    snprintf(path, sizeof path, "%s/state", ledger->folder);
    ledger->state = access(path, F_OK) == 0
                        ? json_parse_file(path)
                        : json_pack("{s:{}, s:{}, s:{}, s:b}", "ranks", "processes", "outcomes",
                                    "presented", access(ledger->folder, F_OK) != 0);
    if (!ledger->state)
        ledger_unlock(ledger);
    return ledger->state != NULL;
}

bool ledger_save(const struct ledger *ledger)
{
    char path[PATH_MAX + 8], *text = json_dumps(ledger->state, JSON_COMPACT);

    snprintf(path, sizeof path, "%s/state", ledger->folder);
    const bool saved =
        text ? file_replace(path, text, strlen(text), 0600) : FAIL(false, "there is no memory");
    free(text);
    return saved;
}

void ledger_unlock(struct ledger *ledger)
{
    json_decref(ledger->state);
    ledger->state = NULL;
    if (lockf(ledger->lock, F_ULOCK, 0) != 0)
        weft_error_set("cannot unlock a file in %s: %m", ledger->folder);
}

/* The details are left out, since libfabric's warnings hold ports and process ids. */
static uint64_t hash_of(const json_t *outcome)
{
    json_t *copy = json_deep_copy(outcome);

    json_object_del(json_object_get(copy, "cause"), "details");
    char *text = json_dumps(copy, JSON_COMPACT);
    const uint64_t hash = text ? hash_more(HASH_START, text, strlen(text)) : 0;
    free(text);
    json_decref(copy);
    return hash;
}

static bool is_used(json_t *processes, const char *key)
{
    const json_t *process;
    const char *name;

    json_object_foreach (processes, name, process)
        if (strcmp(text_of(process, "outcome"), key) == 0)
            return true;
    return false;
}

void ledger_enter(const struct ledger *ledger, const char *process, const json_t *steps,
                  json_t *outcome)
{
    json_t *processes = json_object_get(ledger->state, "processes");
    json_t *outcomes = json_object_get(ledger->state, "outcomes");
    const json_t *first = json_array_get(steps, 0);
    char key[32], previous[32];
    uint64_t rank = 0;

    snprintf(key, sizeof key, "%016" PRIx64, hash_of(outcome));
    text_copy(previous, sizeof previous, text_of(json_object_get(processes, process), "outcome"));
    const bool has_rank = text_to_u64(text_of(first, "rank"), 0, INT32_MAX, &rank);
    json_object_set_new(outcomes, key, outcome);
    json_object_set_new(processes, process,
                        json_pack("{s:o, s:s, s:s}", "rank",
                                  has_rank ? count_json(rank) : json_null(), "name",
                                  text_of(first, "host"), "outcome", key));
    if (!is_used(processes, previous))
        json_object_del(outcomes, previous);
}

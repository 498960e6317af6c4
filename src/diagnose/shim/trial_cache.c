/* Caches the results of trials, in the process and in files that a node's processes share. */

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/log.h"
#include "base/text.h"
#include "diagnose/shim/config.h"
#include "diagnose/shim/real.h"
#include "diagnose/shim/trial_main.h"

/* An inconclusive result is kept this long, so that not every rank of a job repeats the trial. */
enum {
    UNCERTAIN_FOR_S = 60
};

struct trial_cache_entry {
    uint64_t key;
    uint32_t lacking;
    struct trial_cache_entry *next;
};

static uint64_t hash_text(const char *text)
{
    return hash_more(HASH_START, text, strlen(text));
}

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* MPI libraries give each job its own FI_..._UUID, which changes no provider's abilities. */
static bool is_setting(const char *variable)
{
    if (starts_with(variable, "FI_"))
        return !starts_with(variable, "FI_LOG_") && !strstr(variable, "_UUID=");
    return starts_with(variable, "LD_PRELOAD=") ||
           (starts_with(variable, "WEFT_") && !starts_with(variable, "WEFT_SHIM_"));
}

static uint64_t key_of(const struct trial_subject *subject, uint32_t provider_version)
{
    struct stat library = {0};
    struct utsname host = {0};
    char text[PATH_MAX + 512];

    stat(real_path(), &library);
    uname(&host);
    snprintf(text, sizeof text, WEFT_VERSION " %s %s %s %jd %jd %x %s %x %x %x", host.nodename,
             host.release, real_path(), (intmax_t)library.st_size, (intmax_t)library.st_mtime,
             REAL(fi_version, NULL)(), subject->provider, provider_version, subject->type,
             subject->refused_mr_mode);

    /* A sum, as the order of the variables means nothing. */
    uint64_t key = hash_text(text);
    for (char **variable = environ; variable && *variable; variable++)
        if (is_setting(*variable))
            key += hash_text(*variable);
    return key;
}

/* Opens the cache file, or returns -1. It is locked, so only one process runs the trial. */
static int open_cached(uint64_t key)
{
    const char *chosen = secure_getenv("WEFT_SHIM_CACHE"),
               *runtime = secure_getenv("XDG_RUNTIME_DIR");
    char folder[PATH_MAX], name[32];
    struct stat status;
    int file = -1;

    if (chosen && *chosen)
        text_copy(folder, sizeof folder, chosen);
    else
        snprintf(folder, sizeof folder, "%s/weft-shim-%u",
                 runtime && access(runtime, W_OK) == 0 ? runtime : "/tmp", geteuid());
    snprintf(name, sizeof name, "%016" PRIx64, key);

    mkdir(folder, 0700);
    const int fd = open(folder, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (fd >= 0 && fstat(fd, &status) == 0 && status.st_uid == geteuid() && !(status.st_mode & 022))
        file = openat(fd, name, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (fd >= 0)
        close(fd);
    if (file < 0)
        weft_log(WEFT_LOG_INFO,
                 "findings are not kept: %s is not a writable folder of this user's alone", folder);
    else
        TEMP_FAILURE_RETRY(flock(file, LOCK_EX));
    return file;
}

/* The file is one line: the format's number, the operations' bits, whether certain, the reason. */
static bool read_cached(int file, struct trial_summary *summary)
{
    char line[sizeof summary->reason + 32] = "", *rest = line;
    uint64_t format, lacking, certain;
    struct stat status;

    if (pread(file, line, sizeof line - 1, 0) <= 0 || fstat(file, &status) != 0 ||
        !strchr(line, '\n'))
        return false;
    *strchr(line, '\n') = '\0';
    if (!text_to_u64(strsep(&rest, " "), 1, 1, &format) || !rest ||
        !text_to_u64(strsep(&rest, " "), 0, TRIAL_DATA_WRITES, &lacking) || !rest ||
        !text_to_u64(strsep(&rest, " "), 0, 1, &certain) || !rest)
        return false;
    *summary = (struct trial_summary){.lacking = (uint32_t)lacking & TRIAL_DATA_WRITES,
                                      .certain = certain};
    text_copy(summary->reason, sizeof summary->reason, rest);
    return certain || time(NULL) - status.st_mtime < UNCERTAIN_FOR_S;
}

static uint32_t find(const struct trial_subject *subject, uint64_t key)
{
    const int file = open_cached(key);
    struct trial_summary summary;
    const bool cached = file >= 0 && read_cached(file, &summary);

    if (!cached)
        summary = trial_spawn(subject);
    if (!cached && file >= 0 && ftruncate(file, 0) == 0)
        dprintf(file, "1 %" PRIu32 " %d %s\n", summary.lacking, summary.certain, summary.reason);
    if (file >= 0)
        close(file);

    if (summary.certain)
        weft_log(WEFT_LOG_INFO, "%s: %s (%s)", subject->provider, summary.reason,
                 cached ? "remembered" : "by trial");
    else
        weft_log(WEFT_LOG_WARNING,
                 "%s is left as it is, as its trial could not tell whether it has fi_writedata: "
                 "%s. WEFT_SHIM_LACKING decides without a trial",
                 subject->provider, summary.reason);
    return summary.lacking;
}

/* A layered provider, such as tcp;ofi_rxm, also goes by the name of its top layer. */
static bool is_listed(const char *list, const char *provider)
{
    const char *top = strrchr(provider, ';') ? strrchr(provider, ';') + 1 : provider;

    for (size_t length; *list; list += length + (list[length] != '\0')) {
        length = strcspn(list, ", ");
        if ((strncasecmp(list, provider, length) == 0 && !provider[length]) ||
            (strncasecmp(list, top, length) == 0 && !top[length]))
            return true;
    }
    return false;
}

uint32_t trial_cache_lacking(const struct fi_info *info)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static struct trial_cache_entry *all;
    /* cxi has fi_writedata, from 2.5, only with keys of its own choosing. */
    struct trial_subject subject = {
        .type = info->ep_attr->type,
        .refused_mr_mode = ~(uint32_t)info->domain_attr->mr_mode & FI_MR_PROV_KEY,
    };

    if (config()->lacking)
        return is_listed(config()->lacking, info->fabric_attr->prov_name) ? TRIAL_DATA_WRITES : 0;
    text_copy(subject.provider, sizeof subject.provider, info->fabric_attr->prov_name);
    text_copy(subject.domain, sizeof subject.domain, info->domain_attr->name);
    const uint64_t key = key_of(&subject, info->fabric_attr->prov_version);

    pthread_mutex_lock(&lock);
    struct trial_cache_entry *known = all;
    while (known && known->key != key)
        known = known->next;
    const uint32_t lacking = known ? known->lacking : find(&subject, key);
    if (!known && (known = malloc(sizeof *known))) {
        *known = (struct trial_cache_entry){key, lacking, all};
        all = known;
    }
    pthread_mutex_unlock(&lock);
    return lacking;
}

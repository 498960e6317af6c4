#include "diagnose/shim/capture.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <rdma/fi_ext.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "diagnose/hints/settings.h"
#include "diagnose/shim/real.h"

enum {
    MOST_RECORDS = 4096, /* of one process; the last one only says that more followed */
    MOST_WARNINGS = 4,
    LONGEST_HOLD_MS = 300000,
    NO_STATUS = 1,
};

static _Thread_local struct {
    size_t count;
    char texts[MOST_WARNINGS][200];
} warnings;

bool capture_is_on(void)
{
    return secure_getenv("WEFT_SHIM_CAPTURE") != NULL;
}

static int is_warning(const struct fi_provider *provider, enum fi_log_level level,
                      enum fi_log_subsys subsystem, uint64_t flags)
{
    (void)provider, (void)subsystem, (void)flags;
    return level == FI_LOG_WARN;
}

static void keep_warning(const struct fi_provider *provider, enum fi_log_level level,
                         enum fi_log_subsys subsystem, const char *function, int line,
                         const char *message)
{
    (void)provider, (void)level, (void)subsystem, (void)function, (void)line;
    if (warnings.count < MOST_WARNINGS)
        text_copy(warnings.texts[warnings.count++],
                  MIN(sizeof warnings.texts[0], strcspn(message, "\n") + 1), message);
}

/* This is fi_import_log, which the shim cannot link. A user who asks for the log keeps it. */
static void take_over_log(void)
{
    static struct fi_ops_log ops = {sizeof ops, .enabled = is_warning, .log = keep_warning};
    static struct fid_logging logging = {.fid.fclass = FI_CLASS_LOG, .ops = &ops};
    __typeof__(fi_open) *open_service = REAL(fi_open, NULL);
    struct fid *log;

    if (!getenv("FI_LOG_LEVEL") && open_service &&
        open_service(FI_VERSION(1, 13), "logging", NULL, 0, 0, &log, NULL) == 0)
        fi_import_fid(log, &logging.fid, 0);
}

void capture_forget_warnings(void)
{
    warnings.count = 0;
}

static void put(FILE *out, const char *name, const char *value)
{
    char clean[2 * PATH_MAX];

    if (value)
        fprintf(out, "%s=%s\n", name, text_printable(clean, sizeof clean, value));
}

static void put_getinfo(FILE *out, const struct capture_step *step)
{
    struct hints *hints = malloc(sizeof *hints);
    void *open_mpi = dlopen("libmpi.so.40", RTLD_LAZY | RTLD_NOLOAD);

    if (open_mpi) {
        put(out, "open_mpi", "yes");
        dlclose(open_mpi);
    }
    for (char **variable = environ; variable && *variable; variable++)
        if (settings_is_recorded(*variable))
            put(out, "setting", *variable);
    if (hints) {
        hints_from_call(hints, step->getinfo);
        hints_write(hints, out);
    }
    free(hints);
    for (const struct fi_info *info = step->offers, *previous = NULL; info; info = info->next) {
        if (!previous ||
            strcmp(previous->fabric_attr->prov_name, info->fabric_attr->prov_name) != 0)
            put(out, "offer", info->fabric_attr->prov_name);
        previous = info;
    }
}

static void put_record(FILE *out, const struct capture_step *step, const char *host, int status)
{
    char library[PATH_MAX];

    put(out, "call", step->call);
    put(out, "host", host);
    fprintf(out, "rank=%" PRId64 "\n", settings_rank());
    put(out, "library", realpath(real_path(), library) ? library : real_path());
    put(out, "provider", step->provider);
    put(out, "domain", step->domain);
    if (step->getinfo)
        put_getinfo(out, step);
    for (size_t i = 0; status < 0 && i < warnings.count; i++)
        put(out, "warning", warnings.texts[i]);
    if (status != NO_STATUS)
        fprintf(out, "status=%d\n", -status);
}

/* Returns whether the record was written. */
static bool record(const struct capture_step *step, int status)
{
    static _Atomic uint64_t count;
    const uint64_t number = ++count;
    const char *start = secure_getenv("WEFT_SHIM_CAPTURE");
    char host[HOST_NAME_MAX + 1] = "", path[PATH_MAX], *text = NULL;
    size_t size = 0;

    FILE *out = start && number <= MOST_RECORDS ? open_memstream(&text, &size) : NULL;
    if (!out)
        return false;
    gethostname(host, sizeof host - 1);
    if (number < MOST_RECORDS)
        put_record(out, step, host, status);
    else
        fputs("call=more\nstatus=0\n", out);
    fclose(out);

    /* One write keeps the records of different threads apart. */
    snprintf(path, sizeof path, "%s%s.%d", start, host, getpid());
    const int fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    const bool written = fd >= 0 && file_write_all(fd, text, size);
    if (!written && number == 1)
        weft_log(WEFT_LOG_WARNING,
                 "cannot record calls in %s: %m; give weft why an --output that all nodes share",
                 path);
    if (fd >= 0)
        close(fd);
    free(text);
    return written;
}

/* `weft why` closes the connection when the program may go on. */
static void hold(void)
{
    const char *name = secure_getenv("WEFT_SHIM_HOLD");
    struct sockaddr_un address = {.sun_family = AF_UNIX};

    const int fd = name ? socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0) : -1;
    if (fd < 0)
        return;
    text_copy(address.sun_path + 1, sizeof address.sun_path - 1, name);
    const size_t size = offsetof(struct sockaddr_un, sun_path) + 1 + strlen(address.sun_path + 1);
    if (connect(fd, (struct sockaddr *)&address, (socklen_t)size) == 0)
        TEMP_FAILURE_RETRY(poll(&(struct pollfd){fd, POLLIN, 0}, 1, LONGEST_HOLD_MS));
    close(fd);
}

void capture_begin(const struct capture_step *step)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    if (!capture_is_on())
        return;
    pthread_once(&once, take_over_log);
    record(step, NO_STATUS);
    capture_forget_warnings();
}

int capture_end(const struct capture_step *step, int status)
{
    const int error = errno;

    if (record(step, MIN(status, 0)))
        hold();
    errno = error;
    return status;
}

/* This tells a program that chose another transport from one that the shim cannot see into. */
__attribute__((constructor)) static void record_loading(void)
{
    if (capture_is_on() && real_path())
        record(&(struct capture_step){.call = "load"}, 0);
}

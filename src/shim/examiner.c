/*
 * The shim as a program: the process's own loader runs this very file, to try one provider. A fork
 * would not do, as the program may have threads, and libfabric has started in it.
 */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "shim/findings.h"
#include "shim/real.h"

enum {
    PATIENCE_S = 2,
    WHOLE_TRIAL_S = 60
};

/* Comes on standard input, which is a socket; the finding goes back on it. */
struct assignment {
    struct trial_subject subject;
    char libfabric[PATH_MAX];
    char next[PATH_MAX]; /* the same file, unless something else is interposed too */
};

static bool load(const struct assignment *assignment, struct trial_setup *setup)
{
    /* LD_PRELOAD has brought a second copy of the shim, which must not start a trial of its own. */
    setenv("WEFT_SHIM_WRITEDATA", "off", 1);
    unsetenv("WEFT_SHIM_CAPTURE");

    void *handle = dlopen(assignment->libfabric, RTLD_NOW | RTLD_GLOBAL);
    if (!handle || !(handle = dlopen(assignment->next, RTLD_NOW | RTLD_GLOBAL)))
        return FAIL(false, "%s", dlerror());

    real_choose(lookup_unwrapped(handle, "fi_getinfo", NULL));
    real_entered = true;
    *setup = (struct trial_setup){
        .getinfo = REAL(fi_getinfo, NULL),
        .dupinfo = REAL(fi_dupinfo, NULL),
        .fabric = REAL(fi_fabric, NULL),
        .strerror = real_symbol("fi_strerror", NULL),
        .version = REAL(fi_version, NULL)(),
        .patience_ns = PATIENCE_S * NS_PER_S,
    };
    setup->api = MIN(setup->version, FI_VERSION(1, 18));
    return true;
}

static bool is_lacking(const struct trial_outcome *outcome)
{
    return outcome->verdict == VERDICT_UNIMPLEMENTED || outcome->data_dropped;
}

static struct finding judge(const struct trial_outcome *outcomes)
{
    struct finding finding = {.certain = true, .reason = "has writes with remote data"};
    const struct trial_outcome *write = &outcomes[TRIAL_WRITE];

    for (enum trial_op op = TRIAL_WRITEMSG; op >= TRIAL_WRITEDATA; op--) {
        if (!is_lacking(&outcomes[op]))
            continue;
        finding.lacking |= TRIAL_BIT(op);
        snprintf(finding.reason, sizeof finding.reason, "lacks %s: %s", trial_op_name(op),
                 outcomes[op].detail);
    }
    if (write->verdict != VERDICT_OK) {
        finding = (struct finding){0};
        snprintf(finding.reason, sizeof finding.reason, "a plain write fails: %s", write->detail);
    }
    return finding;
}

/* Dropped data shows only by a timeout, which a provider without fi_writedata is spared. */
static bool try_subject(const struct trial_setup *setup, const struct trial_subject *subject,
                        struct trial_outcome *outcomes)
{
    const uint32_t first = TRIAL_BIT(TRIAL_WRITE) | TRIAL_BIT(TRIAL_WRITEDATA);
    struct trial_outcome rest[TRIAL_OP_COUNT];

    if (!trial_run_here(setup, subject, first, outcomes))
        return false;
    if (outcomes[TRIAL_WRITE].verdict != VERDICT_OK || is_lacking(&outcomes[TRIAL_WRITEDATA]))
        rest[TRIAL_INJECT_WRITEDATA] = rest[TRIAL_WRITEMSG] = outcomes[TRIAL_WRITEDATA];
    else if (!trial_run_here(setup, subject, TRIAL_DATA_WRITES & ~first, rest))
        return false;
    outcomes[TRIAL_INJECT_WRITEDATA] = rest[TRIAL_INJECT_WRITEDATA];
    outcomes[TRIAL_WRITEMSG] = rest[TRIAL_WRITEMSG];
    return true;
}

static struct finding examine(struct assignment *assignment)
{
    struct trial_subject on_loopback = assignment->subject;
    struct trial_outcome outcomes[TRIAL_OP_COUNT];
    struct trial_setup setup;
    struct finding failure = {0};

    /* Where there is a loopback domain, the trial opens no port that other hosts can reach. */
    text_copy(on_loopback.domain, sizeof on_loopback.domain, "lo");
    if (load(assignment, &setup) && try_subject(&setup, &on_loopback, outcomes) &&
        (outcomes[TRIAL_WRITE].verdict == VERDICT_OK ||
         try_subject(&setup, &assignment->subject, outcomes)))
        return judge(outcomes);
    text_copy(failure.reason, sizeof failure.reason, weft_last_error());
    return failure;
}

/* The file's entry point. The loader jumps here, so the stack is not aligned as after a call. */
_Noreturn void examiner_main(void);

#ifdef __x86_64__
__attribute__((force_align_arg_pointer))
#endif
_Noreturn void
examiner_main(void)
{
    static struct assignment assignment;

    if (recv(STDIN_FILENO, &assignment, sizeof assignment, MSG_WAITALL) != sizeof assignment) {
        dprintf(STDERR_FILENO, "This is libweft-shim " WEFT_VERSION ". See 'weft run --help'.\n");
        _exit(2);
    }
    const struct finding finding = examine(&assignment);
    _exit(!file_write_all(STDIN_FILENO, &finding, sizeof finding));
}

static const char *file_of(const void *address)
{
    Dl_info found;

    return address && dladdr(address, &found) ? found.dli_fname : "";
}

static int list_folder(struct dl_phdr_info *object, size_t size, void *list)
{
    const char *slash = strrchr(object->dlpi_name, '/');

    (void)size;
    if (slash)
        fprintf(list, "%.*s:", (int)(slash - object->dlpi_name), object->dlpi_name);
    return 0;
}

/* libfabric's own dependencies may have been found through the program's RPATH. */
static char *library_path(void)
{
    const char *usual = getenv("LD_LIBRARY_PATH");
    char *path = NULL;
    size_t size;
    FILE *list = open_memstream(&path, &size);

    if (!list)
        return NULL;
    if (usual && *usual)
        fprintf(list, "%s:", usual);
    dl_iterate_phdr(list_folder, list);
    fputs("/nonexistent", list); /* an empty item would mean the working folder */
    fclose(list);
    return path;
}

static pid_t spawn(int socket)
{
    const char *loader = file_of((void *)_r_debug.r_brk);
    char *path = library_path();
    const char *const arguments[] = {loader, "--library-path", path, file_of(examiner_main), NULL};
    posix_spawn_file_actions_t actions;
    pid_t child;

    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, socket, STDIN_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
    const int error = posix_spawn(&child, loader, &actions, NULL, (char **)arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    free(path);
    return error == 0 ? child : FAIL(-1, "cannot run %s: %s", loader, strerror(error));
}

static bool consult(int socket, const struct trial_subject *subject, struct finding *finding)
{
    struct assignment assignment = {.subject = *subject};
    const uint64_t deadline = clock_deadline(WHOLE_TRIAL_S * NS_PER_S);

    text_copy(assignment.libfabric, PATH_MAX, file_of(real_symbol("fi_getparams", NULL)));
    text_copy(assignment.next, PATH_MAX, real_path());
    if (!assignment.libfabric[0])
        text_copy(assignment.libfabric, PATH_MAX, real_path());
    if (send(socket, &assignment, sizeof assignment, MSG_NOSIGNAL) != sizeof assignment)
        return FAIL(false, "its process did not start");
    while (poll(&(struct pollfd){.fd = socket, .events = POLLIN}, 1, 1000) <= 0)
        if (clock_now_ns() >= deadline)
            return FAIL(false, "it took more than %d s", WHOLE_TRIAL_S);
    if (recv(socket, finding, sizeof *finding, MSG_DONTWAIT) != sizeof *finding)
        return FAIL(false, "its process ended without a result");
    return true;
}

struct finding examiner_run(const struct trial_subject *subject)
{
    struct finding finding = {0};
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) {
        snprintf(finding.reason, sizeof finding.reason, "cannot make a socket pair: %m");
        return finding;
    }
    const pid_t child = spawn(ends[1]);
    close(ends[1]);
    if (child < 0 || !consult(ends[0], subject, &finding)) {
        finding = (struct finding){0};
        text_copy(finding.reason, sizeof finding.reason, weft_last_error());
        /* The program may reap children itself, and the id would then be free for reuse. */
        if (child > 0 && waitpid(child, NULL, WNOHANG) == 0)
            kill(child, SIGKILL);
    }
    close(ends[0]);
    if (child > 0)
        TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
    return finding;
}

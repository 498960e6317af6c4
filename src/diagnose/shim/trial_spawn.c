/*
 * Starts the trial process, by having the program's own dynamic loader run libweft-shim.so. A fork
 * would not do, because the program may have threads and has already initialised libfabric.
 */
#include <dlfcn.h>
#include <link.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/child.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"
#include "diagnose/shim/real.h"
#include "diagnose/shim/trial_main.h"

enum {
    WHOLE_TRIAL_S = 120
};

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
    const char *const arguments[] = {loader, "--library-path", path, file_of(trial_main), NULL};
    const pid_t child = child_spawn(arguments, socket, -1);

    if (child < 0)
        weft_error_set("cannot run %s: %m", loader);
    free(path);
    return child;
}

static bool ask(int socket, const struct trial_subject *subject, struct trial_summary *summary)
{
    struct trial_request request = {.subject = *subject};
    const uint64_t deadline = clock_deadline(WHOLE_TRIAL_S * NS_PER_S);

    text_copy(request.libfabric, PATH_MAX, file_of(real_symbol("fi_getparams", NULL)));
    text_copy(request.next, PATH_MAX, real_path());
    if (!request.libfabric[0])
        text_copy(request.libfabric, PATH_MAX, real_path());
    if (send(socket, &request, sizeof request, MSG_NOSIGNAL) != sizeof request)
        return FAIL(false, "its process did not start");
    while (poll(&(struct pollfd){.fd = socket, .events = POLLIN}, 1, 1000) <= 0)
        if (clock_now_ns() >= deadline)
            return FAIL(false, "it took more than %d s", WHOLE_TRIAL_S);
    if (recv(socket, summary, sizeof *summary, MSG_DONTWAIT) != sizeof *summary)
        return FAIL(false, "its process ended without a result");
    return true;
}

struct trial_summary trial_spawn(const struct trial_subject *subject)
{
    struct trial_summary summary = {0};
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) {
        snprintf(summary.reason, sizeof summary.reason, "cannot make a socket pair: %m");
        return summary;
    }
    const pid_t child = spawn(ends[1]);
    close(ends[1]);
    if (child < 0 || !ask(ends[0], subject, &summary)) {
        summary = (struct trial_summary){0};
        text_copy(summary.reason, sizeof summary.reason, weft_last_error());
        /* The program may reap children itself, and the id would then be free for reuse. */
        if (child > 0 && !child_try_reap(child, &(int){0}))
            kill(child, SIGKILL);
    }
    close(ends[0]);
    if (child > 0)
        child_reap(child);
    return summary;
}

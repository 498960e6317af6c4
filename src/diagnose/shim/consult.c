/*
 * Has the process's own loader run this very file as the examiner. A fork would not do, as the
 * program may have threads, and libfabric has started in it.
 */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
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
#include "base/text.h"
#include "diagnose/shim/examiner.h"
#include "diagnose/shim/real.h"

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

static bool ask(int socket, const struct trial_subject *subject, struct finding *finding)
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

struct finding examiner_consult(const struct trial_subject *subject)
{
    struct finding finding = {0};
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) {
        snprintf(finding.reason, sizeof finding.reason, "cannot make a socket pair: %m");
        return finding;
    }
    const pid_t child = spawn(ends[1]);
    close(ends[1]);
    if (child < 0 || !ask(ends[0], subject, &finding)) {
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

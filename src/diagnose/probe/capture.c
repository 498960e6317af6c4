/* Runs a program under the shim, and reads back the hints that it gave. */
#include "diagnose/probe/why.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/child.h"
#include "base/error.h"
#include "base/text.h"
#include "diagnose/probe/preload.h"

static bool run(char **command, const char *file)
{
    setenv("WEFT_SHIM_CAPTURE", file, 1);
    setenv("WEFT_SHIM_WRITEDATA", "off", 1);
    if (!preload_shim())
        return false;
    /* Standard output is for the explanation. */
    const pid_t child = child_spawn((const char *const *)command, STDIN_FILENO, STDERR_FILENO);
    if (child < 0)
        return FAIL(false, "cannot run %s: %m", command[0]);
    unsetenv("WEFT_SHIM_CAPTURE");
    child_reap(child);
    return true;
}

static void keep(struct getinfo_capture *capture, const struct hints *hints, int error)
{
    if (capture->count > 0 && capture->calls[0].error && !error)
        return;
    if (capture->count > 0 && !capture->calls[0].error && error)
        capture->count = 0;
    for (size_t i = 0; i < capture->count; i++)
        if (memcmp(&capture->calls[i].hints, hints, sizeof *hints) == 0)
            return;
    capture->overflowed = capture->count == CAPTURE_LIMIT;
    if (!capture->overflowed) {
        capture->calls[capture->count].hints = *hints;
        capture->calls[capture->count++].error = error;
    }
}

static void read_calls(FILE *file, struct getinfo_capture *capture)
{
    char line[sizeof capture->library + 16];
    struct hints hints = {0};
    uint64_t error;

    while (fgets(line, sizeof line, file)) {
        char *value = line;
        line[strcspn(line, "\n")] = '\0';
        const char *name = strsep(&value, "=");
        if (!value || hints_read_line(&hints, name, value))
            continue;
        if (strcmp(name, "library") == 0)
            text_copy(capture->library, sizeof capture->library, value);
        if (strcmp(name, "filter") == 0)
            text_copy(capture->filter, sizeof capture->filter, value);
        if (strcmp(name, "status") == 0 && text_to_u64(value, 0, INT32_MAX, &error)) {
            keep(capture, &hints, (int)error);
            memset(&hints, 0, sizeof hints);
        }
    }
}

struct getinfo_capture *capture_command(char **command)
{
    const char *folder = getenv("TMPDIR");
    char path[4096];

    snprintf(path, sizeof path, "%s/weft-why.XXXXXX", folder && *folder == '/' ? folder : "/tmp");
    const int fd = mkstemp(path);
    if (fd < 0)
        return FAIL(NULL, "cannot make %s: %m", path);
    FILE *file = fdopen(fd, "r");
    struct getinfo_capture *capture =
        file && run(command, path) ? calloc(1, sizeof *capture) : NULL;

    if (capture)
        read_calls(file, capture);
    if (file)
        fclose(file);
    unlink(path);
    if (!capture || capture->count > 0)
        return capture;
    free(capture);
    return FAIL(NULL,
                "%s made no call of fi_getinfo on this host, or has libfabric linked statically",
                command[0]);
}

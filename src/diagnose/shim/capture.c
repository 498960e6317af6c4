#include "diagnose/shim/capture.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "base/log.h"
#include "diagnose/shim/real.h"

void capture_call(const char *path, const struct getinfo_call *call, int status)
{
    struct hints *hints = malloc(sizeof *hints);
    const char *filter = getenv("FI_PROVIDER");
    char *text = NULL;
    size_t size = 0;
    FILE *record = hints ? open_memstream(&text, &size) : NULL;

    if (record) {
        char *library = realpath(real_path(), NULL);
        fprintf(record, "library=%s\n", library ? library : real_path());
        free(library);
        if (filter)
            fprintf(record, "filter=%s\n", filter);
        hints_from_call(hints, call);
        hints_write(hints, record);
        fprintf(record, "status=%d\n", -status);
        fclose(record);
    }

    /* One write keeps the records of different processes apart. */
    const int fd = open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
    if (fd < 0 || !text || !file_write_all(fd, text, size))
        weft_log(WEFT_LOG_WARNING, "cannot record a call of fi_getinfo in %s: %m", path);
    if (fd >= 0)
        close(fd);
    free(text);
    free(hints);
}

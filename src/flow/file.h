/* Makes, checks and maps one of a flow's files. Each failure sets a last error that names it. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <sys/stat.h>

#include "base/guard.h"
#include "flow/status.h"

#define DAMAGED(path, format, ...)                                                                 \
    FAIL(MXL_ERR_FLOW_INVALID, "%s is damaged: " format, path, ##__VA_ARGS__)

/* The MXL SDK's modes. The umask applies to all but the flow's folder. */
enum {
    MODE_FOLDER = 0755,
    MODE_GRAINS = 0777,
    MODE_MAPPED = 0664,
    MODE_PLAIN = 0666,
};

/* The files that hold a flow's media, which all have one size. */
struct media_files {
    uint32_t count;
    size_t size;
};

/* The file of a flow that is being opened just now. Each is closed as soon as it is mapped. */
struct flow_file {
    char path[PATH_MAX];
    bool writable;
    bool prefault;
    struct guard *guard; /* which is to cover the mapping, or NULL */
    int *kept;           /* gets a descriptor of the next file that is mapped, unless NULL */
    int fd;
    struct stat status;
};

/* Says how much is about to be mapped. A reader may want just a look, so it faults in 1 GiB at
 * most. */
static inline void flow_file_expect(struct flow_file *file, size_t total)
{
    file->prefault = file->writable || total <= (size_t)1 << 30;
}

/* Makes a file of `size` bytes, with all its memory allocated, that begins with `start`. */
mxlStatus flow_file_make(const char *path, mode_t mode, const void *start, size_t start_size,
                         size_t size);

/* The same with memory only for `start`. */
mxlStatus flow_file_make_sparse(const char *path, const void *start, size_t start_size,
                                size_t size);

/* Takes an open file of `size` bytes back to what that makes. */
void flow_file_clear(int fd, const void *start, size_t start_size, size_t size);

/* As open(2), but a FIFO cannot block it, and a lease (placeholder.h) only for a while. */
int flow_file_open_path(const char *path, int flags);

/* Opens `file->path` in place of the file before it, and refuses it if it is too short. */
mxlStatus flow_file_open(struct flow_file *file, size_t least_size);
mxlStatus flow_file_map(struct flow_file *file, size_t size, void **mapping);
void flow_file_close(struct flow_file *file);

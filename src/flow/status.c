/* Maps errno to MXL's statuses. */
#include "flow/status.h"

#include <errno.h>
#include <stdint.h>
#include <sys/resource.h>

mxlStatus status_for_errno(void)
{
    const bool denied = errno == EACCES || errno == EPERM || errno == EROFS;

    return denied ? MXL_ERR_PERMISSION_DENIED : MXL_ERR_UNKNOWN;
}

mxlStatus status_of_errno(const char *action, const char *path)
{
    struct rlimit files;

    if (errno == EMFILE && getrlimit(RLIMIT_NOFILE, &files) == 0)
        weft_error_set("cannot %s %s: the limit of %ju open files is reached; raise ulimit -n",
                       action, path, (uintmax_t)files.rlim_cur);
    else if (errno == ENOMEM)
        weft_error_set("cannot %s %s: %m; see free memory, ulimit -v and vm.max_map_count", action,
                       path);
    else
        weft_error_set("cannot %s %s: %m", action, path);
    return status_for_errno();
}

/* The libfabric behind the shim. All of this is thread-safe. */
#ifndef WEFT_DIAGNOSE_SHIM_REAL_H
#define WEFT_DIAGNOSE_SHIM_REAL_H

#include <rdma/fabric.h>
#include <stdbool.h>

/* The function as of one version of the ABI; the newest if there is no such, or with NULL. */
void *real_symbol(const char *name, const char *version);
#define REAL(name, version) ((__typeof__(name) *)real_symbol(#name, version))

/* The file that holds the real fi_getinfo, or NULL if none is loaded. */
const char *real_path(void);

/* Whether this is code of that file. */
bool real_owns(const void *address);

/* Takes the file that holds this function for the real library, unless one is already chosen. */
void real_choose(const void *function);

/*
 * libfabric calls its own exports, as when one provider is layered on another. Such calls must pass
 * through, so this is set while a thread is in there on the shim's behalf.
 */
extern _Thread_local bool real_entered;

#define INSIDE(call)                                                                               \
    ({                                                                                             \
        const bool before_ = real_entered;                                                         \
        real_entered = true;                                                                       \
        const int status_ = (call);                                                                \
        real_entered = before_;                                                                    \
        status_;                                                                                   \
    })

#endif

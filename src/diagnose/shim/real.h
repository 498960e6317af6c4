/* Access to the real libfabric, to which the shim passes calls on. All of this is thread-safe. */
#pragma once

#include <rdma/fabric.h>
#include <stdbool.h>

/* Returns a function in the given ABI version, or its newest if that is NULL or does not exist. */
void *real_symbol(const char *name, const char *version);
#define REAL(name, version) ((__typeof__(name) *)real_symbol(#name, version))

/* The file that holds the real fi_getinfo, or NULL if none is loaded. */
const char *real_path(void);

/* Whether the address lies in that file. */
bool real_owns(const void *address);

/* Chooses the file that holds this function as the real library, unless one is chosen already. */
void real_choose(const void *function);

/*
 * libfabric calls its own exports, for example when one provider is layered on another, and the
 * shim must pass such calls through unchanged. This flag is set while the shim is calling
 * libfabric.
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

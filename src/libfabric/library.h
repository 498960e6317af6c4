/*
 * Loads libfabric with dlopen on first use, instead of linking it. Some builds take 200 ms to load,
 * which commands that use no fabric should not have to wait for. It also lets one binary work with
 * every supported version of libfabric, at any path.
 */
#pragma once

#include <rdma/fabric.h>

#include "base/util.h"

/* The functions that libfabric exports. All its others are inline, and are called as usual. */
struct ofi_library {
    __typeof__(fi_getinfo) *getinfo;
    __typeof__(fi_freeinfo) *freeinfo;
    __typeof__(fi_dupinfo) *dupinfo; /* with NULL, this is fi_allocinfo */
    __typeof__(fi_fabric) *fabric;
    __typeof__(fi_tostr_r) *tostr_r;
    const char *(*strerror)(int error);
    uint32_t version; /* the library's */
    uint32_t api;     /* the version to ask fi_getinfo for */
    const char *path; /* of the file that was loaded */
};

/* The version to ask for. efa uses the device's RDMA only for callers that ask for 1.18. */
static inline uint32_t ofi_api_for(uint32_t version)
{
    return MIN(version, FI_VERSION(1, 18));
}

/*
 * Loads the file that WEFT_LIBFABRIC names, or else libfabric.so.1, once for the process. As with a
 * linked program, a preloaded library's functions come first. Returns NULL, with a last error, if
 * it cannot be had or is older than 1.15. Thread-safe.
 */
const struct ofi_library *ofi_library(void);

/* The same, but it must be 1.17 or later, the oldest on which links are tested. */
const struct ofi_library *ofi_library_for_media(void);

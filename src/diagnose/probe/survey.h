/* What a libfabric offers on this host, found without starting it in this process. */
#ifndef WEFT_DIAGNOSE_PROBE_SURVEY_H
#define WEFT_DIAGNOSE_PROBE_SURVEY_H

#include "diagnose/trial/trial.h"
#include "libfabric/library.h"

enum {
    SURVEY_LIMIT = 4096
};

struct offer {
    struct trial_subject subject;
    bool stays_on_host, has_device;
    struct trial_outcome absence; /* for a provider that offers nothing: why; else VERDICT_OK */
};

struct survey {
    size_t count;
    bool overflowed; /* there are more offers than these */
    struct offer offers[SURVEY_LIMIT];
};

/* Loads the libfabric at `path`, a file or a prefix, or with NULL the usual one. Sets the error. */
const struct ofi_library *survey_load(const char *path);

/*
 * Lists each provider, domain and endpoint type; of one provider, unless that is NULL. Returns
 * memory to free, or NULL with a last error.
 */
struct survey *survey_take(const struct ofi_library *ofi, const char *provider);

/*
 * Starts libfabric in this process, which spares each later child up to 200 ms; but not if a
 * provider has a device, whose state does not survive a fork.
 */
void survey_start_if_harmless(const struct ofi_library *ofi, const struct survey *survey);

const char *survey_type_name(uint32_t type);

#endif

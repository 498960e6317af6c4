#include "diagnose/probe/launcher.h"

#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "base/util.h"

const struct launcher *launcher_find(void)
{
    return getenv("PMIX_RANK") ? &launcher_pmix : getenv("PMI_FD") ? &launcher_pmi : NULL;
}

uint64_t launcher_job(void)
{
    const char *const parts[] = {launcher_hydra_job(), getenv("PMIX_NAMESPACE"),
                                 getenv("PALS_APID"), getenv("SLURM_JOB_ID"),
                                 getenv("SLURM_STEP_ID")};
    uint64_t hash = HASH_START;

    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        const char *part = parts[i] ? parts[i] : "";
        hash = hash_more(hash, part, strlen(part) + 1);
        /* Each of the first three names a job alone, even one whose daemons are several steps. */
        if (*part && i < 3)
            break;
    }
    return hash;
}

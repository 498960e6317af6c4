#include "diagnose/probe/launcher.h"

#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "base/text.h"
#include "base/util.h"

const struct launcher *launcher_find(void)
{
    return getenv("PMIX_RANK") ? &launcher_pmix : getenv("PMI_FD") ? &launcher_pmi : NULL;
}

static int64_t number_in(const char *variable)
{
    const char *text = getenv(variable);
    uint64_t number;

    return text && text_to_u64(text, 0, INT32_MAX, &number) ? (int64_t)number : -1;
}

/* Other launchers start their daemons with srun, so Slurm's variables count last. */
int64_t launcher_rank(void)
{
    static const char *const variables[] = {"PMIX_RANK", "PMI_RANK", "PALS_RANKID"};

    for (size_t i = 0; i < COUNT_OF(variables); i++)
        if (number_in(variables[i]) >= 0)
            return number_in(variables[i]);
    /* A batch script and salloc's shell have a SLURM_PROCID too, but no ordinary step. */
    return number_in("SLURM_STEP_ID") >= 0 ? number_in("SLURM_PROCID") : -1;
}

uint32_t launcher_size(void)
{
    static const char *const variables[] = {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE",
                                            "SLURM_STEP_NUM_TASKS"};

    for (size_t i = 0; i < COUNT_OF(variables); i++)
        if (number_in(variables[i]) > 0)
            return (uint32_t)number_in(variables[i]);
    return 0;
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

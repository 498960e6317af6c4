/* A client of PMIx, which Open MPI's mpirun and srun --mpi=pmix offer. It loads libpmix. */
#include "base/error.h"
#include "diagnose/probe/launcher.h"

#ifndef WEFT_PMIX_LIBDIR

static bool join(uint32_t *rank, uint32_t *size)
{
    *rank = *size = 0;
    return FAIL(false, "this weft was built without PMIx; use srun --mpi=pmi2, or --listen and "
                       "--connect, or --local");
}

const struct launcher launcher_pmix = {.join = join};

#else

#include <dlfcn.h>
#include <pmix.h>
#include <stdlib.h>
#include <string.h>

static struct {
    __typeof__(PMIx_Put) *put;
    __typeof__(PMIx_Get) *get;
    __typeof__(PMIx_Commit) *commit;
    __typeof__(PMIx_Fence) *fence;
    __typeof__(PMIx_Finalize) *finalize;
    pmix_proc_t me;
} pmix;

static bool join(uint32_t *rank, uint32_t *size)
{
    void *library = dlopen("libpmix.so.2", RTLD_NOW | RTLD_GLOBAL);
    if (!library && !(library = dlopen(WEFT_PMIX_LIBDIR "/libpmix.so.2", RTLD_NOW | RTLD_GLOBAL)))
        return FAIL(false, "cannot load PMIx, which pairs the ranks; --local does without: %s",
                    dlerror());

    __typeof__(PMIx_Init) *init = dlsym(library, "PMIx_Init");
    pmix.put = dlsym(library, "PMIx_Put");
    pmix.get = dlsym(library, "PMIx_Get");
    pmix.commit = dlsym(library, "PMIx_Commit");
    pmix.fence = dlsym(library, "PMIx_Fence");
    pmix.finalize = dlsym(library, "PMIx_Finalize");
    if (!init || !pmix.put || !pmix.get || !pmix.commit || !pmix.fence || !pmix.finalize ||
        init(&pmix.me, NULL, 0) != PMIX_SUCCESS)
        return FAIL(false, "cannot reach the launcher through PMIx; --local does without");

    pmix_proc_t all = pmix.me;
    pmix_value_t *value = NULL;
    all.rank = PMIX_RANK_WILDCARD;
    if (pmix.get(&all, PMIX_JOB_SIZE, NULL, 0, &value) != PMIX_SUCCESS)
        return FAIL(false, "the launcher does not tell the job's size");
    *rank = pmix.me.rank;
    *size = value->data.uint32;
    free(value);
    return true;
}

static void publish(const char *name, const char *text)
{
    /* Under Slurm, data that no fence has collected may be waited for without end. */
    const pmix_info_t collect = {.key = PMIX_COLLECT_DATA,
                                 .value = {.type = PMIX_BOOL, .data.flag = true}};
    pmix_value_t value = {.type = PMIX_STRING, .data.string = (char *)text};
    pmix_key_t key = "";

    snprintf(key, sizeof key, "%s", name);
    pmix.put(PMIX_GLOBAL, key, &value);
    pmix.commit();
    pmix.fence(NULL, 0, &collect, 1);
}

static char *fetch(uint32_t rank, const char *name)
{
    pmix_proc_t owner = pmix.me;
    pmix_value_t *value = NULL;
    pmix_key_t key = "";

    snprintf(key, sizeof key, "%s", name);
    owner.rank = rank;
    const bool found =
        pmix.get(&owner, key, NULL, 0, &value) == PMIX_SUCCESS && value->type == PMIX_STRING;
    char *text = found && value->data.string ? value->data.string : strdup("");
    free(value);
    return text;
}

static void leave(void)
{
    pmix.fence(NULL, 0, NULL, 0);
    pmix.finalize(NULL, 0);
}

const struct launcher launcher_pmix = {join, publish, fetch, leave};

#endif

#include "diagnose/hints/settings.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "base/util.h"

/* Intel's libfabric reads the second itself. */
const char *const settings_filters[] = {"FI_PROVIDER", "I_MPI_OFI_PROVIDER", NULL};

bool settings_is_filter(const char *variable)
{
    const size_t length = strcspn(variable, "=");

    for (const char *const *filter = settings_filters; *filter; filter++)
        if (strlen(*filter) == length && strncmp(variable, *filter, length) == 0)
            return true;
    return false;
}

bool settings_is_libfabrics(const char *variable)
{
    return strncmp(variable, "FI_", 3) == 0 || settings_is_filter(variable);
}

bool settings_concerns(const char *variable, const char *provider)
{
    if (strncmp(variable, "FI_", 3) != 0)
        return false;
    for (const char *layer = provider; *layer; layer += *layer == ';') {
        const size_t length = strcspn(layer, ";");
        if (strncasecmp(variable + 3, layer, length) == 0 && variable[3 + length] == '_')
            return true;
        layer += length;
    }
    return false;
}

bool settings_is_recorded(const char *variable)
{
    static const char *const starts[] = {
        "LD_LIBRARY_PATH=",          "OMPI_MCA_pml=",      "OMPI_MCA_mtl", "OMPI_MCA_btl",
        "OMPI_MCA_opal_common_ofi_", "MPIR_CVAR_CH4_OFI_", "I_MPI_OFI_",
    };

    for (size_t i = 0; i < COUNT_OF(starts); i++)
        if (strncmp(variable, starts[i], strlen(starts[i])) == 0)
            return true;
    return settings_is_libfabrics(variable);
}

static int64_t number_in(const char *variable)
{
    const char *text = getenv(variable);
    uint64_t number;

    return text && text_to_u64(text, 0, INT32_MAX, &number) ? (int64_t)number : -1;
}

/* Other launchers start their daemons with srun, so Slurm's variables count last. */
int64_t settings_rank(void)
{
    static const char *const variables[] = {"PMIX_RANK", "PMI_RANK", "PALS_RANKID"};

    for (size_t i = 0; i < COUNT_OF(variables); i++)
        if (number_in(variables[i]) >= 0)
            return number_in(variables[i]);
    /* A batch script and salloc's shell have a SLURM_PROCID too, but no ordinary step. */
    return number_in("SLURM_STEP_ID") >= 0 ? number_in("SLURM_PROCID") : -1;
}

uint32_t settings_size(void)
{
    static const char *const variables[] = {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE",
                                            "SLURM_STEP_NUM_TASKS"};

    for (size_t i = 0; i < COUNT_OF(variables); i++)
        if (number_in(variables[i]) > 0)
            return (uint32_t)number_in(variables[i]);
    return 0;
}

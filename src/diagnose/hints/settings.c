#include "diagnose/hints/settings.h"

#include <string.h>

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
        "LD_LIBRARY_PATH=",          "OMPI_MCA_pml=",         "OMPI_MCA_mtl",       "OMPI_MCA_btl",
        "OMPI_MCA_opal_common_ofi_", "OMPI_COMM_WORLD_SIZE=", "MPIR_CVAR_CH4_OFI_", "I_MPI_OFI_",
    };

    for (size_t i = 0; i < COUNT_OF(starts); i++)
        if (strncmp(variable, starts[i], strlen(starts[i])) == 0)
            return true;
    return settings_is_libfabrics(variable);
}

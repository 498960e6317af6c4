/* Chooses a remedy from the provider, the operation and the way in which it failed. */
#include "diagnose/probe/report.h"

#include <string.h>

static const char *for_missing_data(const struct ofi_library *ofi, const char *provider,
                                    enum trial_op op)
{
    if (strcmp(provider, "cxi") != 0)
        return "start the program with 'weft run --', which emulates it";
    if (op == TRIAL_WRITEMSG)
        return "start the program with 'weft run --', which emulates it; cxi lacks it up to "
               "libfabric 2.6 at least";
    if (ofi->version < FI_VERSION(2, 5))
        return "use libfabric 2.5.0 or later with FI_CXI_ENABLE_WRITEDATA=1, or start the program "
               "with 'weft run --', which emulates it";
    return "set FI_CXI_ENABLE_WRITEDATA=1 and accept FI_MR_PROV_KEY, or start the program with "
           "'weft run --', which emulates it";
}

const char *remedy_for(const struct ofi_library *ofi, const char *provider, enum trial_op op,
                       const struct trial_outcome *outcome)
{
    /* The shim can supply a missing write, but not a missing set-up call. */
    const bool write_is_missing =
        outcome->verdict == VERDICT_UNIMPLEMENTED && strstr(outcome->detail, "write");

    if (TRIAL_BIT(op) & TRIAL_DATA_WRITES && (write_is_missing || outcome->data_dropped))
        return for_missing_data(ofi, provider, op);
    if (op == TRIAL_READ_ONLY && strstr(outcome->detail, "fi_mr_reg") &&
        strstr(outcome->detail, "(-14)"))
        return "set FI_MR_CACHE_MAX_COUNT=0; if the kernel still refuses, register a shared "
               "writable mapping";
    if (strstr(outcome->detail, "fi_mr_reg"))
        return "raise the limit on locked memory (ulimit -l)";
    if (op == TRIAL_SREAD || op == TRIAL_WAIT_FD)
        return "poll with fi_cq_read instead of sleeping";
    if (strstr(outcome->detail, "completion lacks"))
        return "do not rely on that flag with this provider, or try a later libfabric with "
               "--libfabric";
    if (strstr(provider, "ofi_mrail") && op <= TRIAL_SENDDATA)
        return "use small tagged messages";
    if (strcmp(provider, "lnx") == 0 && op != TRIAL_TAGGED && op != TRIAL_TSENDDATA)
        return "use only tagged messages on lnx, and one of the providers that it links for the "
               "rest";
    if (outcome->verdict == VERDICT_HUNG)
        return "check the firewall and routes of this domain; on a busy host, raise --timeout";
    return "leave the provider out with FI_PROVIDER, or try another libfabric with --libfabric; "
           "FI_LOG_LEVEL=warn shows its messages";
}

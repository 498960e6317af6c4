/* The trial process: loads the program's libfabric, and tries one provider's writes. */
#include "diagnose/shim/trial_main.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "diagnose/shim/lookup.h"
#include "diagnose/shim/real.h"
#include "libfabric/library.h"

enum {
    TIMEOUT_S = 5 /* a node is at its busiest when a job starts */
};

static bool load(const struct trial_request *request, struct trial_setup *setup)
{
    /* LD_PRELOAD has brought a second copy of the shim, which must not start a trial of its own. */
    setenv("WEFT_SHIM_WRITEDATA", "off", 1);
    unsetenv("WEFT_SHIM_CAPTURE");

    void *handle = dlopen(request->libfabric, RTLD_NOW | RTLD_GLOBAL);
    if (!handle || !(handle = dlopen(request->next, RTLD_NOW | RTLD_GLOBAL)))
        return FAIL(false, "%s", dlerror());

    real_choose(lookup_unwrapped(handle, "fi_getinfo", NULL));
    real_entered = true;
    *setup = (struct trial_setup){
        .getinfo = REAL(fi_getinfo, NULL),
        .dupinfo = REAL(fi_dupinfo, NULL),
        .fabric = REAL(fi_fabric, NULL),
        .strerror = real_symbol("fi_strerror", NULL),
        .version = REAL(fi_version, NULL)(),
        .timeout_ns = TIMEOUT_S * NS_PER_S,
    };
    setup->api = ofi_api_for(setup->version);
    return true;
}

static bool is_lacking(const struct trial_outcome *outcome)
{
    return outcome->verdict == VERDICT_UNIMPLEMENTED || outcome->data_dropped;
}

/* A busy node can cause these, so they must not be remembered as a write that works. */
static bool is_inconclusive(const struct trial_outcome *outcome)
{
    return outcome->verdict == VERDICT_HUNG || outcome->verdict == VERDICT_ERROR ||
           outcome->verdict == VERDICT_CRASHED || outcome->verdict == VERDICT_UNTESTED;
}

static struct trial_summary summarise(const struct trial_outcome *outcomes)
{
    struct trial_summary summary = {.certain = true, .reason = "has writes with remote data"};

    for (enum trial_op op = TRIAL_WRITEMSG; op >= TRIAL_WRITEDATA; op--)
        if (outcomes[op].verdict == VERDICT_WRONG)
            snprintf(summary.reason, sizeof summary.reason,
                     "has %s, which is left as it is, though %s", trial_op_name(op),
                     outcomes[op].detail);
    for (enum trial_op op = TRIAL_WRITEMSG; op >= TRIAL_WRITEDATA; op--) {
        if (!is_lacking(&outcomes[op]))
            continue;
        summary.lacking |= TRIAL_BIT(op);
        snprintf(summary.reason, sizeof summary.reason, "lacks %s: %s", trial_op_name(op),
                 outcomes[op].detail);
    }
    for (enum trial_op op = TRIAL_WRITEMSG; op >= TRIAL_WRITE; op--) {
        if (op == TRIAL_WRITE ? outcomes[op].verdict == VERDICT_OK
                              : !is_inconclusive(&outcomes[op]))
            continue;
        summary = (struct trial_summary){0};
        snprintf(summary.reason, sizeof summary.reason, "%s fails: %s", trial_op_name(op),
                 outcomes[op].detail);
    }
    return summary;
}

/* Detecting dropped data takes a timeout, so the other writes are skipped if fi_writedata fails. */
static bool try_subject(const struct trial_setup *setup, const struct trial_subject *subject,
                        struct trial_outcome *outcomes)
{
    const uint32_t first = TRIAL_BIT(TRIAL_WRITE) | TRIAL_BIT(TRIAL_WRITEDATA);
    struct trial_outcome rest[TRIAL_OP_COUNT];

    if (!trial_run_here(setup, subject, first, outcomes))
        return false;
    if (outcomes[TRIAL_WRITE].verdict != VERDICT_OK || is_lacking(&outcomes[TRIAL_WRITEDATA]) ||
        is_inconclusive(&outcomes[TRIAL_WRITEDATA]))
        rest[TRIAL_INJECT_WRITEDATA] = rest[TRIAL_WRITEMSG] = outcomes[TRIAL_WRITEDATA];
    else if (!trial_run_here(setup, subject, TRIAL_DATA_WRITES & ~first, rest))
        return false;
    outcomes[TRIAL_INJECT_WRITEDATA] = rest[TRIAL_INJECT_WRITEDATA];
    outcomes[TRIAL_WRITEMSG] = rest[TRIAL_WRITEMSG];
    return true;
}

static struct trial_summary run_trial(struct trial_request *request)
{
    struct trial_subject on_loopback = request->subject;
    struct trial_outcome outcomes[TRIAL_OP_COUNT];
    struct trial_setup setup;
    struct trial_summary failure = {0};

    /* Where there is a loopback domain, the trial opens no port that other hosts can reach. */
    text_copy(on_loopback.domain, sizeof on_loopback.domain, "lo");
    if (load(request, &setup) && try_subject(&setup, &on_loopback, outcomes) &&
        (outcomes[TRIAL_WRITE].verdict == VERDICT_OK ||
         try_subject(&setup, &request->subject, outcomes)))
        return summarise(outcomes);
    text_copy(failure.reason, sizeof failure.reason, weft_last_error());
    return failure;
}

/* The loader jumps here, so the stack is not aligned as after a call. */
#ifdef __x86_64__
__attribute__((force_align_arg_pointer))
#endif
_Noreturn void
trial_main(void)
{
    static struct trial_request request;

    if (recv(STDIN_FILENO, &request, sizeof request, MSG_WAITALL) != sizeof request) {
        dprintf(STDERR_FILENO, "This is libweft-shim " WEFT_VERSION ". See 'weft run --help'.\n");
        _exit(2);
    }
    const struct trial_summary summary = run_trial(&request);
    _exit(!file_write_all(STDIN_FILENO, &summary, sizeof summary));
}

/*
 * A trial runs a provider's operations between two processes, and gives each a verdict. For
 * example, the trial of `writedata` makes such a write and checks its payload and its completion.
 *
 * Each of the two ends has a supervisor, which never calls libfabric, and a worker process, which
 * does. A crash or a hang in the provider therefore becomes a verdict like any other.
 */
#pragma once

#include <rdma/fabric.h>
#include <stdbool.h>

/* These numbers, and those of the verdicts, are sent between hosts, so they must not change. */
enum trial_op {
    TRIAL_SEND,
    TRIAL_INJECT,
    TRIAL_SENDDATA,
    TRIAL_TAGGED,
    TRIAL_TSENDDATA,
    TRIAL_READ,
    TRIAL_WRITE,
    TRIAL_WRITEDATA,
    TRIAL_INJECT_WRITEDATA,
    TRIAL_WRITEMSG,
    TRIAL_READ_ONLY,
    TRIAL_ATOMIC,
    TRIAL_SREAD,
    TRIAL_WAIT_FD,
    TRIAL_FETCH_ATOMIC,
    TRIAL_COMPARE_ATOMIC,
    TRIAL_OP_COUNT,
};

/* The first operation that release 0.1.0 does not know. */
#define TRIAL_FIRST_ADDED TRIAL_FETCH_ATOMIC

#define TRIAL_BIT(op) (UINT32_C(1) << (op))
#define TRIAL_ALL (TRIAL_BIT(TRIAL_OP_COUNT) - 1)
#define TRIAL_DATA_WRITES                                                                          \
    (TRIAL_BIT(TRIAL_WRITEDATA) | TRIAL_BIT(TRIAL_INJECT_WRITEDATA) | TRIAL_BIT(TRIAL_WRITEMSG))

/* If the ends disagree, the verdict that is later in this list wins, as the likelier cause. */
enum trial_verdict {
    VERDICT_OK,
    VERDICT_HUNG,
    VERDICT_ERROR,
    VERDICT_WRONG,
    VERDICT_UNIMPLEMENTED,
    VERDICT_DECLINED,
    VERDICT_UNTESTED,
    VERDICT_CRASHED,
    VERDICT_COUNT,
};

struct trial_outcome {
    uint32_t verdict;
    uint32_t data_dropped; /* a write arrived, but its remote data never came */
    char detail[248];      /* for VERDICT_OK, a remark or "" */
};

struct trial_subject {
    char provider[128], domain[128]; /* as fi_getinfo names them, cut to fit */
    uint32_t type;                   /* enum fi_ep_type */
    uint32_t refused_mr_mode;        /* bits not to offer */
};

struct trial_setup {
    __typeof__(fi_getinfo) *getinfo;
    __typeof__(fi_dupinfo) *dupinfo;
    __typeof__(fi_fabric) *fabric;
    const char *(*strerror)(int error);
    uint32_t version, api;
    uint64_t timeout_ns; /* for a completion; a call that does not return gets five times this */
};

const char *trial_op_name(enum trial_op op);
const char *trial_verdict_name(enum trial_verdict verdict);

/*
 * Tries the operations whose bits are set in `ops`. The peer on the out-of-band socket `oob` makes
 * the same call in the other role, and both get the same outcomes. The calling process must not
 * have opened a device. Returns false, with a last error, if the peer is lost.
 */
bool trial_run(const struct trial_setup *setup, int oob, bool initiator,
               const struct trial_subject *subject, uint32_t ops, struct trial_outcome *outcomes);

/* The same with both ends on this host. */
bool trial_run_here(const struct trial_setup *setup, const struct trial_subject *subject,
                    uint32_t ops, struct trial_outcome *outcomes);

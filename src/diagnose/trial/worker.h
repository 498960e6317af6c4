/*
 * The worker: the child process that calls libfabric for one end of a trial. Before each call it
 * writes the call's name and a deadline into shared memory, so that its supervisor can say where it
 * crashed or hung.
 */
#pragma once

#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>

#include "base/util.h"
#include "diagnose/trial/trial.h"

enum {
    WORKER_LARGE = 256 << 10,            /* past the providers' eager limits */
    WORKER_MEMORY = WORKER_LARGE + 4096, /* with room to notice a transfer that is too long */
};

/* How a worker ended. The two supervisors exchange this. */
struct worker_result {
    uint32_t op;       /* the one under way, or TRIAL_OP_COUNT after the last */
    uint32_t in_setup; /* it failed in set-up, so the outcome holds for the whole batch */
    struct trial_outcome outcome;
};

/* The memory that a worker shares with its supervisor. */
struct worker_shared {
    _Atomic uint64_t deadline;
    char call[48];
    struct worker_result result;
    struct trial_outcome passed[TRIAL_OP_COUNT];
};

struct trial_worker {
    const struct trial_setup *setup;
    const struct trial_subject *subject;
    struct worker_shared *shared;
    int oob;
    bool initiator;
    const char *setup_remark;
    uint64_t call_began_ns;

    struct fi_info *info;
    struct fid_fabric *fabric;
    struct fid_domain *domain;
    struct fid_eq *eq;
    struct fid_eq *errors; /* of a connectionless endpoint that would abort without */
    struct fid_pep *listener;
    struct fid_av *av;
    struct fid_cq *cq;
    struct fid_ep *ep;
    struct fid_mr *mr, *read_only_mr;
    uint8_t *memory;
    fi_addr_t peer;
    uint64_t peer_address, peer_key;

    struct fi_context2 context;
    struct fi_cq_tagged_entry completion; /* the latest */
    unsigned completions;                 /* in this transfer */
};

/* ---- worker.c. The worker exits when anything fails, or when the peer's worker ends. ---- */
void worker_begin_call(struct trial_worker *worker, const char *call);
_Noreturn void worker_exit(struct trial_worker *worker);
_Noreturn void worker_fail(struct trial_worker *worker, enum trial_verdict verdict,
                           const char *format, ...) PRINTF_LIKE(3, 4);
void worker_check(struct trial_worker *worker, ssize_t status);
void worker_check_peer(struct trial_worker *worker);
/* Handles the result of an fi_cq_read or fi_cq_sread into `worker->completion`. */
void worker_check_cq(struct trial_worker *worker, ssize_t count);
void worker_progress(struct trial_worker *worker);
/*
 * Sends `body`, of up to TRIAL_MESSAGE_BODY bytes, and replaces it with the peer's. It makes
 * progress while it waits, so it also serves as a barrier.
 */
void worker_exchange(struct trial_worker *worker, void *body, size_t size);

/* Records a call's name, and makes the call. WORKER_TRY also ends the worker if it fails. */
#define WORKER_CALL(worker, call) (worker_begin_call(worker, #call), call)
#define WORKER_TRY(worker, call) worker_check(worker, WORKER_CALL(worker, call))

/* ---- setup.c ---- */
void setup_connect(struct trial_worker *worker, uint64_t caps, enum fi_wait_obj wait);
struct fid_mr *setup_register(struct trial_worker *worker, void *memory, uint64_t access,
                              uint64_t key);

/* ---- transfer.c ---- */
void transfer_try(struct trial_worker *worker, enum trial_op op, struct trial_outcome *passed);

/* ---- operation.c ---- */
enum {
    TRANSFER_TAG = 0x5a17,
    /* Where the initiator of an atomic has these, in 64-bit words from its operand. */
    ATOMIC_FETCHED = 8,
    ATOMIC_COMPARED = 16,
};

/* What an operation needs and how it behaves. Operations with equal needs share a worker. */
struct op_traits {
    const char *name;
    uint64_t caps;
    enum fi_wait_obj wait;
    bool has_data, injects;
};

extern const struct op_traits op_traits[TRIAL_OP_COUNT];

/* One try of an operation, at one size. */
struct trial_transfer {
    struct trial_worker *worker;
    enum trial_op op;
    const struct op_traits *traits;
    size_t size;
    bool misses; /* the comparison of an atomic is to fail */
    uint64_t data, data_mask;
    uint8_t *buffer;
    void *desc;
    uint64_t deadline;
    struct trial_outcome *passed;
};

/* Whether the provider offers the atomic that this operation makes. */
bool operation_atomic_is_valid(struct fid_ep *ep, enum trial_op op);

/* Post the initiator's call, and the target's receive if it needs one. Both return its status. */
ssize_t operation_post(const struct trial_transfer *t);
ssize_t operation_post_receive(const struct trial_transfer *t);

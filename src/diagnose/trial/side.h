/* One end of a trial, as its child sees it. */
#ifndef WEFT_DIAGNOSE_TRIAL_SIDE_H
#define WEFT_DIAGNOSE_TRIAL_SIDE_H

#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>

#include "base/util.h"
#include "diagnose/trial/trial.h"

enum {
    SIDE_LARGE = 256 << 10,          /* past the providers' eager limits */
    SIDE_MEMORY = SIDE_LARGE + 4096, /* with room to notice a transfer that is too long */
};

/* How a child ended. Supervisors exchange this. */
struct ending {
    uint32_t op;       /* the one under way, or TRIAL_OP_COUNT after the last */
    uint32_t in_setup; /* so the outcome holds for all the child's operations */
    struct trial_outcome outcome;
};

/* What a child shares with its supervisor. */
struct record {
    _Atomic uint64_t deadline;
    char stage[48];
    struct ending ending;
    struct trial_outcome passed[TRIAL_OP_COUNT];
};

struct side {
    const struct trial_setup *setup;
    const struct trial_subject *subject;
    struct record *record;
    int channel;
    bool initiator;
    const char *setup_remark;
    uint64_t stage_began_ns;

    struct fi_info *info;
    struct fid_fabric *fabric;
    struct fid_domain *domain;
    struct fid_eq *eq;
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

/* side.c. A failure ends the child, as does the end of its peer. */
void side_stage(struct side *side, const char *call);
_Noreturn void side_end(struct side *side);
_Noreturn void side_fail(struct side *side, enum trial_verdict verdict, const char *format, ...)
    PRINTF_LIKE(3, 4);
void side_check(struct side *side, ssize_t status);
void side_notice_peer(struct side *side);
/* Takes what fi_cq_read or fi_cq_sread returned for `side->completion`. */
void side_account(struct side *side, ssize_t count);
void side_progress(struct side *side);
/* Swaps `body`, of up to FRAME_BODY bytes, for the peer's. Makes progress until that is here. */
void side_meet(struct side *side, void *body, size_t size);

/* Makes a call under its own name as the stage. SIDE_TRY also ends the child if it fails. */
#define SIDE_CALL(side, call) (side_stage(side, #call), call)
#define SIDE_TRY(side, call) side_check(side, SIDE_CALL(side, call))

/* setup.c */
void side_set_up(struct side *side, uint64_t caps, enum fi_wait_obj wait);
struct fid_mr *side_register(struct side *side, void *memory, uint64_t access, uint64_t key);

/* transfer.c */
void side_try(struct side *side, enum trial_op op, struct trial_outcome *passed);

#endif

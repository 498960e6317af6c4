/* The operations that a trial can make, and what each needs from an endpoint. */
#pragma once

#include "diagnose/trial/worker.h"

enum {
    TRANSFER_TAG = 0x5a17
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
    uint64_t data, data_mask;
    uint8_t *buffer;
    void *desc;
    uint64_t deadline;
    struct trial_outcome *passed;
};

/* Post the initiator's call, and the target's receive if it needs one. Both return its status. */
ssize_t operation_post(const struct trial_transfer *t);
ssize_t operation_post_receive(const struct trial_transfer *t);

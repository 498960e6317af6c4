/* An endpoint with all that it needs, for tests that run both ends in one process. */
#pragma once

#include <rdma/fi_cm.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_rma.h>
#include <rdma/fi_tagged.h>

#include "base/clock.h"
#include "libfabric/library.h"
#include "support/test.h"

enum {
    NODE_MEMORY = 1 << 20
};

struct node {
    /* Chosen before node_open; zero gives tagged entries and no wait object. */
    struct fi_cq_attr cq_attr;
    uint64_t bind_flags;

    struct fi_info *info;
    struct fid_fabric *fabric;
    struct fid_domain *domain;
    struct fid_av *av;
    struct fid_cq *tx, *rx;
    struct fid_ep *ep;
    struct fid_mr *mr;
    uint8_t *memory; /* NODE_MEMORY bytes, registered for every access */
    void *desc;

    /* Set by node_connect: the other node, and its memory. */
    struct node *other;
    fi_addr_t peer;
    uint64_t address, key;
};

/* Hints for messages and RMA that accept every mode. The caller frees them. */
struct fi_info *node_hints(const char *provider);

/* node_open is node_create, with the first provider that fits the hints, then node_enable. */
void node_create(struct node *node, const struct fi_info *hints);
void node_enable(struct node *node);
void node_open(struct node *node, const struct fi_info *hints);
void node_close(struct node *node);

/* Lets `node` reach `other`. */
void node_connect(struct node *node, struct node *other);

/* Opens two nodes that reach each other, and frees the hints. */
void node_pair(struct node *a, struct node *b, struct fi_info *hints);

/* Makes progress on the node and on its peer, and takes no completion. */
void node_progress(const struct node *node);

/* Waits for the next entry of one of the node's queues. A failure has `err` set. */
struct fi_cq_err_entry node_next(const struct node *node, struct fid_cq *cq);

/* Drives both nodes until the condition holds. */
#define NODE_UNTIL(node, condition)                                                                \
    for (const uint64_t deadline_ = clock_deadline(30 * NS_PER_S); !(condition);                   \
         node_progress(node))                                                                      \
    assert_true(clock_now_ns() < deadline_)

/* Repeats a call while it answers -FI_EAGAIN, and gives its result. */
#define NODE_TRY(node, call)                                                                       \
    ({                                                                                             \
        ssize_t status_;                                                                           \
        NODE_UNTIL(node, (status_ = (call)) != -FI_EAGAIN);                                        \
        status_;                                                                                   \
    })

#define NODE_POST(node, call) assert_int_equal(NODE_TRY(node, call), 0)

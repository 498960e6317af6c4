/*
 * The shim's state for each libfabric object of an emulated domain.
 *
 * The program keeps the provider's own objects, so bindings and extensions need no unwrapping. The
 * shim only points each object at private copies of its function tables. Those copies lie inside
 * the shim's state, which is how STATE_OF finds the state from the object.
 *
 * One lock guards a domain and all its objects. The functions declared here need it held, except
 * those that are installed for the program to call.
 */
#pragma once

#include <pthread.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_rma.h>
#include <rdma/fi_tagged.h>
#include <stdbool.h>
#include <string.h>
#include <sys/queue.h>

#include "base/util.h"
#include "diagnose/shim/emulate/notice.h"
#include "diagnose/shim/registry.h"
#include "diagnose/shim/table.h"

#define STATE_OF(type, object) CONTAINER_OF(((const struct fid *)(object))->ops, type, fid_ops.ours)

enum {
    NOTICE_RECEIVES = 64,   /* for notices; a small receive queue gives a quarter of its size */
    MOST_OPERATIONS = 1024, /* in flight on one endpoint; past that, -FI_EAGAIN */
};

struct shim_fabric {
    TABLE(struct fi_ops) fid_ops;
    TABLE(struct fi_ops_fabric) ops;
};

struct shim_domain {
    TABLE(struct fi_ops) fid_ops;
    TABLE(struct fi_ops_domain) ops;
    struct fid_domain *fid;
    struct fid_fabric *fabric;
    struct fi_info *info;
    struct emulation_params params;
    uint64_t tag;
    size_t name_size; /* of an address, or 0 while that is unknown */
    pthread_mutex_t lock;
    uint64_t round; /* of progress, so that a shared queue is drained once in each */
    LIST_HEAD(, shim_endpoint) endpoints;
};

struct shim_av {
    TABLE(struct fi_ops) fid_ops;
    TABLE(struct fi_ops_av) ops;
    struct shim_domain *domain;
    void *by_name, *by_address; /* trees of tsearch */
};

/* struct fi_cq_err_entry as of libfabric 1.20, which 1.17's headers do not know. */
struct shim_cq_error {
    struct fi_cq_tagged_entry entry;
    size_t olen;
    int err, prov_errno;
    void *err_data;
    size_t err_data_size;
    fi_addr_t src_addr;
    uint8_t bytes[256]; /* what err_data points at */
};

struct shim_completion {
    struct fi_cq_tagged_entry entry;
    fi_addr_t source;
    struct shim_cq_error *failure; /* owned; NULL for a success */
};

struct completion_fifo {
    struct shim_completion *items;
    size_t capacity, first, count;
};

/* An endpoint's use of a queue. It outlasts the endpoint until the queue has been drained. */
struct shim_binding {
    struct shim_endpoint *endpoint;
    struct shim_cq *queue;
    bool selective;
    LIST_ENTRY(shim_binding) link;
};

struct shim_cq {
    TABLE(struct fi_ops) fid_ops;
    TABLE(struct fi_ops_cq) ops;
    struct fid_cq *fid;
    struct shim_domain *domain;
    size_t entry_size; /* in the program's format; the provider's is always the tagged one */
    LIST_HEAD(, shim_binding) bindings;
    struct completion_fifo ready, late;
    struct shim_cq_error *last_failure;
    bool is_own; /* the shim opened it, and the program never reads it */
    int broken;  /* what the next read returns once nothing is ready, or 0 */
    uint64_t round;
    size_t notices_in_a_row; /* since the provider's queue was last empty */
    bool receives_ran_out;

    /* wait.c */
    int poll_fd, wake_fd, timer_fd; /* -1 without a wait object */
    bool provider_has_fd, armed, signalled;
    uint64_t tick_ns;
};

/* The start of both kinds of context that the shim posts: a receive and an emulated write. */
struct shim_context {
    struct fi_context2 providers;
    bool is_receive;
};

struct notice_receive {
    struct shim_context context;
    bool posted;
    struct notice notice;
};

enum write_state {
    WRITE_POSTED,
    WRITE_DELIVERED,
    WRITE_NOTIFYING, /* its notice, or the one that carries it, is being sent */
    WRITE_FINISHED,
};

struct emulated_write {
    struct shim_context context;
    enum write_state state;
    struct shim_peer *peer;
    void *program_context;
    struct notice_write write;
    bool reports;
    int error, reason;              /* err and prov_errno */
    struct emulated_write *carried; /* the next that the same notice announces */
    STAILQ_ENTRY(emulated_write) link;
    struct notice notice;
};

enum shim_peer_state {
    PEER_UNKNOWN,
    PEER_ASKED,
    PEER_HAS_SHIM,
    PEER_LACKS_SHIM,
};

struct shim_peer {
    fi_addr_t address; /* first, as the key of a tree */
    enum shim_peer_state state;
    uint64_t waited_ns, last_look_ns;
    struct emulated_write *unannounced; /* the first whose notice has not been posted */
    STAILQ_HEAD(, emulated_write) operations;
    LIST_ENTRY(shim_peer) busy_link;
};

struct shim_endpoint {
    TABLE(struct fi_ops) fid_ops;
    TABLE(struct fi_ops_msg) msg;
    TABLE(struct fi_ops_tagged) tagged;
    TABLE(struct fi_ops_rma) rma;
    struct fid_ep *fid; /* NULL once closed */
    struct shim_domain *domain;
    struct fi_info *info;
    struct shim_av *addresses;
    struct shim_binding tx, rx;
    struct fid_cq *own_queue; /* for a direction to which the program bound none */
    struct fid_cntr *sends, *receives;
    uint64_t tx_flags;
    bool running, warned;
    LIST_ENTRY(shim_endpoint) link;

    uint8_t name[NOTICE_NAME_LIMIT];
    size_t name_size;

    /* One registered block holds the receives, the writes and their bounce buffers. */
    struct notice_receive *notice_receives;
    struct emulated_write *operations;
    uint8_t *bounce;
    size_t block_size, operation_count, operations_used, receive_count, receives_posted;
    struct fid_mr *mr;
    void *desc;

    STAILQ_HEAD(, emulated_write) spare;
    void *peers; /* a tree of tsearch */
    LIST_HEAD(, shim_peer) busy;
    LIST_HEAD(, shim_answer) answers;
    uint64_t answered_ns; /* when the last was injected; 0 once that is long ago */
    struct reply_endpoint *reply;
};

/* A prov_errno of the shim's own, which fi_cq_strerror explains. */
enum {
    REASON_NO_SHIM = 0x77656601
};

/* The files follow from the bottom up. Each calls only those before it, and domain.c calls last. */

/* ---- objects.c ---- */
/* Logs why the program's configuration cannot be emulated, and returns -FI_ENOSYS. */
int domain_refuse(const struct shim_domain *domain, const char *reason);
/* Calls the provider's own fi_trywait. */
int fabric_try_wait(struct fid_fabric *fabric, struct fid *fid);
/* Orders two structures that each start with an fi_addr_t, for tsearch. */
int compare_addresses(const void *a, const void *b);
/* Wakes a thread that sleeps on the queue. */
void queue_wake(struct shim_cq *queue);
/* Sets a completion aside for the program to read, and takes over its `failure`. */
void queue_push(struct shim_cq *queue, struct shim_completion completion);
void endpoint_free(struct shim_endpoint *endpoint);

/* ---- sender.c ---- */
/* Starts an emulated write. `reports` says whether the program wants its completion. */
ssize_t sender_write(struct shim_endpoint *endpoint, const struct fi_msg_rma *msg, uint64_t flags,
                     bool reports);
void sender_completed(struct emulated_write *operation, const struct shim_cq_error *failure);
void sender_answered(struct shim_endpoint *endpoint, fi_addr_t address);
void sender_advance(struct shim_endpoint *endpoint);
bool sender_owes_notice(const struct shim_endpoint *endpoint, fi_addr_t address);
bool sender_has_unseen_work(const struct shim_endpoint *endpoint);
void sender_forget(struct shim_endpoint *endpoint, fi_addr_t address);
void sender_clear(struct shim_endpoint *endpoint);

/* ---- addresses.c ---- */
int addresses_open(struct fid_domain *fid, struct fi_av_attr *attr, struct fid_av **av,
                   void *context);
struct shim_av *addresses_of(struct fid *fid); /* NULL if the shim does not track that one */
fi_addr_t addresses_find(const struct shim_av *addresses, const void *name, size_t size);

/* ---- answer.c ---- */
void answer_add(struct shim_endpoint *endpoint, const uint8_t *name, size_t size, uint64_t cookie);
/* Returns whether an answer may still need the transmit side to be driven. */
bool answer_advance(struct shim_endpoint *endpoint);
/* Whether the program's completions must still wait for an answer to be sent. */
bool answer_is_urgent(const struct shim_endpoint *endpoint);
void answer_clear(struct shim_endpoint *endpoint);

/* ---- receiver.c ---- */
int receiver_post(struct shim_endpoint *endpoint);
void receiver_completed(struct shim_endpoint *endpoint, struct notice_receive *receive,
                        const struct shim_completion *completion);

/* ---- progress.c ---- */
void progress_domain(struct shim_domain *domain);
void progress_endpoint(struct shim_endpoint *endpoint);
void progress_queue(struct shim_cq *queue);
/* Unbinds the closed endpoints from an empty queue, and frees those that have no queue left. */
void progress_release_closed(struct shim_cq *queue);
bool progress_is_readable(const struct shim_cq *queue);
/* Makes progress, and then reads the queue as fi_cq_readfrom does. */
ssize_t progress_read(struct shim_cq *queue, void *entries, size_t count, fi_addr_t *sources);

/* ---- wait.c ---- */
int wait_open(struct shim_cq *queue);
void wait_close(struct shim_cq *queue);
int wait_try(struct shim_cq *queue);
ssize_t wait_read(struct fid_cq *cq, void *entries, size_t count, fi_addr_t *sources,
                  const void *condition, int timeout_ms);
int wait_signal(struct fid_cq *cq);

/* ---- queue.c ---- */
int queue_open(struct fid_domain *fid, struct fi_cq_attr *attr, struct fid_cq **cq, void *context);
struct shim_cq *queue_of(struct fid *fid); /* NULL if it is not one of the shim's queues */

/* ---- counter.c ---- */
int counter_open(struct fid_domain *fid, struct fi_cntr_attr *attr, struct fid_cntr **cntr,
                 void *context);

/* ---- calls.c ---- */
void calls_install(struct shim_endpoint *endpoint);

/* ---- endpoint.c ---- */
int endpoint_adopt(struct shim_domain *domain, struct fid_ep *ep, struct fi_info *info);

/*
 * The shim's state for each object of an emulated domain. The objects stay the provider's own, so
 * bindings and extensions need no unwrapping. Each gets private copies of its tables of functions,
 * which lie within its state and so lead to it.
 *
 * One lock guards a domain and all its objects. The functions here need it, unless they are ones
 * that the program calls.
 */
#ifndef WEFT_DIAGNOSE_SHIM_EMULATE_OBJECTS_H
#define WEFT_DIAGNOSE_SHIM_EMULATE_OBJECTS_H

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
#include "diagnose/shim/terms.h"

/* A provider's table and our copy, with room for the functions that later versions append. */
#define TABLE(type)                                                                                \
    struct {                                                                                       \
        type *real;                                                                                \
        union {                                                                                    \
            type ours;                                                                             \
            void *room[32];                                                                        \
        };                                                                                         \
    }

/* Points the object's `pointer` at a copy of the table that it points at now. */
#define TABLE_TAKE(table, pointer)                                                                 \
    ((table).real = (pointer),                                                                     \
     (pointer) = table_copy((table).room, sizeof(table).room, (pointer), sizeof *(pointer)))

#define STATE_OF(type, object) CONTAINER_OF(((const struct fid *)(object))->ops, type, fid_ops.ours)

static inline void *table_copy(void *room, size_t room_size, const void *table, size_t known_size)
{
    const size_t stated = *(const size_t *)table,
                 size = MIN(stated ? stated : known_size, room_size);

    memcpy(room, table, size);
    *(size_t *)room = size;
    return room;
}

enum {
    RECEIVE_SLOTS = 64,     /* for notices; a small receive queue gives a quarter of its size */
    MOST_OPERATIONS = 1024, /* in flight on one endpoint; past that, -FI_EAGAIN */
};

struct fabric {
    TABLE(struct fi_ops) fid_ops;
    TABLE(struct fi_ops_fabric) ops;
};

struct domain {
    TABLE(struct fi_ops) fid_ops;
    TABLE(struct fi_ops_domain) ops;
    struct fid_domain *fid;
    struct fid_fabric *fabric;
    struct fi_info *info;
    struct terms terms;
    uint64_t tag;
    size_t name_size; /* of an address, or 0 while that is unknown */
    pthread_mutex_t lock;
    uint64_t round; /* of progress, so that a shared queue is drained once in each */
    LIST_HEAD(, endpoint) endpoints;
};

struct addresses {
    TABLE(struct fi_ops) fid_ops;
    TABLE(struct fi_ops_av) ops;
    struct domain *domain;
    void *by_name, *by_address; /* trees of tsearch */
};

/* struct fi_cq_err_entry as of libfabric 1.20, which 1.17's headers do not know. */
struct failure {
    struct fi_cq_tagged_entry entry;
    size_t olen;
    int err, prov_errno;
    void *err_data;
    size_t err_data_size;
    fi_addr_t src_addr;
    uint8_t bytes[256]; /* what err_data points at */
};

struct completion {
    struct fi_cq_tagged_entry entry;
    fi_addr_t source;
    struct failure *failure; /* owned; NULL for a success */
};

struct ring {
    struct completion *items;
    size_t capacity, first, count;
};

/* An endpoint's use of a queue. It outlasts the endpoint until the queue has been drained. */
struct binding {
    struct endpoint *endpoint;
    struct queue *queue;
    bool selective;
    LIST_ENTRY(binding) link;
};

struct queue {
    TABLE(struct fi_ops) fid_ops;
    TABLE(struct fi_ops_cq) ops;
    struct fid_cq *fid;
    struct domain *domain;
    size_t entry_size; /* in the program's format; the provider's is always the tagged one */
    LIST_HEAD(, binding) bindings;
    struct ring ready, late;
    struct failure *last_failure;
    bool is_own; /* nobody reads it */
    int broken;  /* what the next read returns once nothing is ready, or 0 */
    uint64_t round;
    size_t notices_in_a_row; /* since the provider's queue was last empty */
    bool slots_ran_out;

    /* wait.c */
    int poll_fd, wake_fd, timer_fd; /* -1 without a wait object */
    bool provider_has_fd, armed, signalled;
    uint64_t tick_ns;
};

/* Both kinds of context start with this. */
struct context {
    struct fi_context2 providers;
    bool is_slot;
};

struct slot {
    struct context context;
    bool posted;
    struct notice notice;
};

enum operation_state {
    OPERATION_WRITING,
    OPERATION_LANDED,
    OPERATION_NOTIFYING, /* its notice, or the one that carries it, is being sent */
    OPERATION_FINISHED,
};

struct operation {
    struct context context;
    enum operation_state state;
    struct peer *peer;
    void *program_context;
    struct notice_write write;
    bool reports;
    int error, reason;         /* err and prov_errno */
    struct operation *carried; /* the next that the same notice announces */
    STAILQ_ENTRY(operation) link;
    struct notice notice;
};

enum peer_state {
    PEER_UNKNOWN,
    PEER_ASKED,
    PEER_HAS_SHIM,
    PEER_LACKS_SHIM,
};

struct peer {
    fi_addr_t address; /* first, as the key of a tree */
    enum peer_state state;
    uint64_t waited_ns, last_look_ns;
    struct operation *unannounced; /* the first whose notice has not been posted */
    STAILQ_HEAD(, operation) operations;
    LIST_ENTRY(peer) busy_link;
};

struct endpoint {
    TABLE(struct fi_ops) fid_ops;
    TABLE(struct fi_ops_msg) msg;
    TABLE(struct fi_ops_tagged) tagged;
    TABLE(struct fi_ops_rma) rma;
    struct fid_ep *fid; /* NULL once closed */
    struct domain *domain;
    struct fi_info *info;
    struct addresses *addresses;
    struct binding tx, rx;
    struct fid_cq *own_queue; /* for a direction to which the program bound none */
    struct fid_cntr *sends, *receives;
    uint64_t tx_flags;
    bool running, complained;
    LIST_ENTRY(endpoint) link;

    uint8_t name[NOTICE_NAME_LIMIT];
    size_t name_size;

    /* One block holds the slots, the operations and their bounce buffers. */
    struct slot *slots;
    struct operation *operations;
    uint8_t *bounce;
    size_t block_size, operation_count, operations_used, slot_count, slots_posted;
    struct fid_mr *mr;
    void *desc;

    STAILQ_HEAD(, operation) spare;
    void *peers; /* a tree of tsearch */
    LIST_HEAD(, peer) busy;
    LIST_HEAD(, answer) answers;
    uint64_t answered_ns; /* when the last was injected; 0 once that is long ago */
    struct back_door *back_door;
};

/* domain.c: logs why the program's configuration cannot be emulated, and returns -FI_ENOSYS. */
int domain_refuse(const struct domain *domain, const char *reason);
/* The provider's own fi_trywait. */
int fabric_try_wait(struct fid_fabric *fabric, struct fid *fid);

/* addresses.c */
int addresses_open(struct fid_domain *fid, struct fi_av_attr *attr, struct fid_av **av,
                   void *context);
struct addresses *addresses_of(struct fid *fid);
fi_addr_t addresses_find(const struct addresses *addresses, const void *name, size_t size);
int addresses_compare(const void *a, const void *b);

/* queue.c */
int queue_open(struct fid_domain *fid, struct fi_cq_attr *attr, struct fid_cq **cq, void *context);
struct queue *queue_of(struct fid *fid); /* NULL if it is no queue of the shim's */
void queue_push(struct queue *queue, struct completion completion);

bool queue_has_news(const struct queue *queue);
ssize_t queue_take(struct queue *queue, void *entries, size_t count, fi_addr_t *sources);

/* A prov_errno of the shim's own, which fi_cq_strerror explains. */
enum {
    REASON_NO_SHIM = 0x77656601
};

/* progress.c */
void progress_domain(struct domain *domain);
void progress_endpoint(struct endpoint *endpoint);
void progress_queue(struct queue *queue);
/* Lets go of the closed endpoints, of which the queue can hold nothing more. */
void progress_release_closed(struct queue *queue);

/* wait.c */
int wait_open(struct queue *queue);
void wait_close(struct queue *queue);
void wait_wake(struct queue *queue);
int wait_try(struct queue *queue);
ssize_t wait_read(struct fid_cq *cq, void *entries, size_t count, fi_addr_t *sources,
                  const void *condition, int timeout_ms);
int wait_signal(struct fid_cq *cq);

/* counter.c */
int counter_open(struct fid_domain *fid, struct fi_cntr_attr *attr, struct fid_cntr **cntr,
                 void *context);

/* endpoint.c */
int endpoint_adopt(struct domain *domain, struct fid_ep *ep, struct fi_info *info);
void endpoint_free(struct endpoint *endpoint);

/* calls.c */
void calls_install(struct endpoint *endpoint);

/* sender.c. sender_write is called without the lock. */
ssize_t sender_write(struct endpoint *endpoint, const struct fi_msg_rma *msg, uint64_t flags,
                     bool reports);
void sender_completed(struct operation *operation, const struct failure *failure);
void sender_answered(struct endpoint *endpoint, fi_addr_t address);
void sender_advance(struct endpoint *endpoint);
bool sender_owes_notice(const struct endpoint *endpoint, fi_addr_t address);
bool sender_has_unseen_work(const struct endpoint *endpoint);
void sender_forget(struct endpoint *endpoint, fi_addr_t address);
void sender_clear(struct endpoint *endpoint);

/* receiver.c */
int receiver_post(struct endpoint *endpoint);
void receiver_completed(struct endpoint *endpoint, struct slot *slot,
                        const struct completion *completion);

/* answer.c */
void answer_add(struct endpoint *endpoint, const uint8_t *name, size_t size, uint64_t cookie);
/* Returns whether an answer may still need the transmit side to be driven. */
bool answer_advance(struct endpoint *endpoint);
bool answer_is_urgent(const struct endpoint *endpoint);
void answer_clear(struct endpoint *endpoint);

#endif

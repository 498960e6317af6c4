/*
 * The objects of the stand-in provider. Each wraps an object of libfabric's tcp provider, and adds
 * the rules of a provider profile and any injected faults. README.md lists both.
 */
#pragma once

#include <pthread.h>
#include <rdma/fabric.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_rma.h>
#include <rdma/fi_tagged.h>
#include <stdbool.h>
#include <sys/queue.h>

#include "base/util.h"

/* Wraps a call in which tcp may connect. In libfabric 1.17, each connection leaks memory. */
#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>
#define MAY_LEAK(call)                                                                             \
    ({                                                                                             \
        __lsan_disable();                                                                          \
        const __auto_type result_ = (call);                                                        \
        __lsan_enable();                                                                           \
        result_;                                                                                   \
    })
#else
#define MAY_LEAK(call) (call)
#endif

enum {
    IOV_MOST = 4,
    NICS_MOST = 8,
};

/* The effect of an injected fault on a write, or on its remote data. */
enum effect {
    EFFECT_WORKS,
    EFFECT_ENOSYS,
    EFFECT_DROP,
    EFFECT_CORRUPT,
    EFFECT_HANG,
    EFFECT_CRASH,
};

/* The rules of the provider that is imitated, and the faults that were asked for. */
struct settings {
    const char *name, *fabric, *domain_format;
    bool refuses_dscp; /* as a traffic class */
    uint64_t caps, mode, order, tag_mask;
    int mr_mode;        /* the caller must accept these */
    int mr_mode_wanted; /* and is held to these if it offers them */
    uint64_t key_size, data_size, iov, rma_iov, inject, max_msg, max_send, queue, rx_queue;
    uint64_t max_domains, max_endpoints;  /* of one NIC; 0 is no limit */
    uint64_t endpoint_bytes, entry_bytes; /* locked for an endpoint, and for each queue entry */
    unsigned nic;
    bool waits, injects_writes;
    bool has_shm;        /* with FI_LOCAL_COMM, it reaches this host's peers without the NIC */
    bool unbounded_keys; /* a key that it chooses opens all memory from its region on */
    enum effect write, writedata, writemsg_data;

    uint64_t delay_us, reorder, eagain, write_errors, send_errors, event_errors, after, seed;
    uint64_t no_register, no_read_only, memlock, domains, only, unreachable, aborts;
};

enum resource {
    RESOURCE_DOMAINS,
    RESOURCE_ENDPOINTS,
    RESOURCE_PINNED,  /* bytes that the provider pins, which no limit covers */
    RESOURCE_BUFFERS, /* bytes locked for messages, by the caller or by the provider */
    RESOURCE_RMA,     /* bytes locked for RMA alone */
    RESOURCE_COUNT,
};

struct fabric {
    struct fid_fabric fid;
    struct fid_fabric *base;
};

struct domain {
    struct fid_domain fid;
    struct fid_domain *base;
    struct fid_fabric *base_fabric;
    struct fi_info *base_info;
    struct settings settings;
    uint32_t api;
    int mr_mode;
    bool uses_shm;
    pthread_mutex_t lock; /* guards the domain and all its objects */
    LIST_HEAD(, endpoint) endpoints;
    LIST_HEAD(, region) regions;
    uint64_t transmits;
    unsigned short random[3];
    pthread_t wire; /* lands delayed writes, as a NIC would while the caller is away */
    pthread_cond_t wire_wanted;
    bool wire_runs, closing;
};

struct region {
    struct fid_mr fid;
    struct fid_mr *base;
    struct domain *domain;
    struct endpoint *endpoint;
    char *start;
    char *host; /* where the CPU can reach it: not `start`, for device memory */
    size_t size;
    uint64_t access, key;
    LIST_ENTRY(region) link;
};

struct completion {
    struct fi_cq_tagged_entry entry;
    fi_addr_t source;
    size_t overflow;
    int error;
    STAILQ_ENTRY(completion) link;
};

struct queue {
    struct fid_cq fid;
    struct domain *domain;
    size_t entry_size;
    int poll_fd, ready_fd; /* -1 without a wait object */
    _Atomic bool signalled;
    unsigned users;
    STAILQ_HEAD(, completion) completions;
};

struct events {
    struct fid_eq fid;
    _Atomic int error;
    _Atomic unsigned users;
};

struct counter {
    struct fid_cntr fid;
    struct domain *domain;
    _Atomic uint64_t done, failed;
};

/* One call of the data path, in the terms of its *msg form. */
struct request {
    uint64_t kind; /* as in its completion, such as FI_RMA | FI_WRITE */
    const struct iovec *iov;
    void **desc;
    size_t count;
    const struct fi_rma_iov *remote;
    size_t remote_count;
    fi_addr_t peer;
    uint64_t tag, ignore, data, flags;
    void *context;
    bool has_flags; /* a *msg call, to which the default flags do not apply */
    bool bare;      /* an fi_inject call: no descriptor, no context, no completion */
};

struct operation {
    struct request request;
    struct iovec iov[IOV_MOST];
    struct fi_rma_iov remote[IOV_MOST];
    void *copy;
    uint64_t due_ns;
    bool held;     /* not yet given to tcp */
    bool reported; /* the caller has had its completion */
    TAILQ_ENTRY(operation) link;
};

struct direction {
    struct queue *queue;
    bool selective;
    uint64_t flags;
    size_t pending, size;
    TAILQ_HEAD(operations, operation) operations;
};

struct endpoint {
    struct fid_ep fid;
    struct fid_ep *base;
    struct fid_cq *base_queue;
    struct fid_av *av;
    struct events *events;
    int base_fd;
    struct domain *domain;
    uint64_t caps, order;
    struct direction tx, rx;
    struct counter *sends, *receives, *reads, *writes;
    unsigned regions;
    uint64_t locked; /* the bytes of its packets */
    bool enabled;
    LIST_ENTRY(endpoint) link;
};

/* library.c: the real libfabric, with the stand-in out of the way. */
struct fi_info *real_dupinfo(const struct fi_info *info);
void real_freeinfo(struct fi_info *info);
int real_getinfo(uint32_t api, const char *node, const char *service, uint64_t flags,
                 const struct fi_info *hints, struct fi_info **info);
int real_fabric(struct fi_fabric_attr *attr, struct fid_fabric **fabric);

/* settings.c. Returns false if WEFT_STANDIN is not set. `domain` counts from 0. */
bool settings_read(struct settings *settings, unsigned domain);
/* Says which rule the caller broke, and returns -error. */
int broken_rule(const struct settings *settings, int error, const char *format, ...)
    PRINTF_LIKE(3, 4);

/* usage.c. usage_take returns false if the NIC or the limit on locked memory has no room. */
bool usage_take(const struct settings *settings, enum resource resource, uint64_t amount);
void usage_give_back(const struct settings *settings, enum resource resource, uint64_t amount);

/* info.c */
const char *base_provider(void);
struct fi_info *base_info(uint32_t api, const struct fi_info *like);
struct fi_info *profile_infos(uint32_t api, const char *node, const char *service, uint64_t flags,
                              const struct fi_info *hints);

/* domain.c */
int fabric_open(const struct fi_fabric_attr *attr, struct fid_fabric **out, void *context);
int not_supported(void);
#define NOT_SUPPORTED ((void *)not_supported)

/* region.c. region_reach checks a local buffer, and moves it to where the CPU can reach it. */
extern struct fi_ops_mr region_registration;
int region_reach(struct endpoint *endpoint, const struct request *request, void *desc,
                 struct iovec *buffer);

/* queue.c, counter.c */
int queue_open(struct fid_domain *fid, struct fi_cq_attr *attr, struct fid_cq **out, void *context);
void queue_push(struct queue *queue, const struct completion *completion);
int queue_trywait(struct fid_fabric *fabric, struct fid **fids, int count);
int counter_open(struct fid_domain *fid, struct fi_cntr_attr *attr, struct fid_cntr **out,
                 void *context);

/* events.c. events_raise reports an error that no completion can carry, or aborts as efa does. */
int events_open(struct fid_fabric *fid, struct fi_eq_attr *attr, struct fid_eq **out,
                void *context);
void events_raise(struct endpoint *endpoint, int error);

/* endpoint.c, calls.c, rules.c */
int endpoint_open(struct fid_domain *fid, struct fi_info *info, struct fid_ep **out, void *context);
void calls_install(struct endpoint *endpoint);
int rules_check(struct endpoint *endpoint, const struct request *request, struct iovec *reached);
size_t request_size(const struct request *request);

/* wire.c. All but wire_submit and wire_stop need the domain's lock. */
ssize_t wire_submit(struct fid_ep *fid, struct request *request);
void wire_progress(struct domain *domain);
void wire_forget(struct endpoint *endpoint);
void wire_stop(struct domain *domain);

/* Opens a worker's endpoint, of any type, connects it to the peer's, and exchanges RMA keys. */
#include <rdma/fi_cm.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "diagnose/trial/message.h"
#include "diagnose/trial/worker.h"
#include "libfabric/quirks.h"

struct trial_address {
    uint32_t size;
    uint8_t bytes[8 * TRIAL_MESSAGE_BODY]; /* lnx's holds an address for each linked domain */
    uint8_t end;                           /* of a name that is a string */
};

struct trial_rma_key {
    uint64_t address, key, raw_size;
    uint8_t raw[256];
};

/* A worker is short-lived, so nothing here frees an fi_info. */
static struct fi_info *make_hints(const struct trial_worker *worker, uint64_t caps)
{
    const struct trial_subject *subject = worker->subject;
    struct fi_info *hints = worker->setup->dupinfo(NULL);

    if (!hints)
        abort();
    hints->caps = caps | ofi_quirks_of(subject->provider)->caps;
    hints->mode = FI_CONTEXT | FI_CONTEXT2 | FI_RX_CQ_DATA;
    hints->ep_attr->type = subject->type;
    hints->domain_attr->mr_mode = (FI_MR_LOCAL | FI_MR_RAW | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED |
                                   FI_MR_PROV_KEY | FI_MR_ENDPOINT) &
                                  ~(int)subject->refused_mr_mode;
    hints->domain_attr->cq_data_size = 4;
    hints->fabric_attr->prov_name = strdup(subject->provider);
    return hints;
}

/* Compares only the start of the domain's name, because lnx's are too long for the subject. */
static bool is_subject(const struct fi_info *info, const struct trial_subject *subject)
{
    return strcmp(info->fabric_attr->prov_name, subject->provider) == 0 &&
           info->domain_attr->name &&
           strncmp(info->domain_attr->name, subject->domain, sizeof subject->domain - 1) == 0;
}

static struct fi_info *find(struct trial_worker *worker, const struct fi_info *hints)
{
    struct fi_info *info = NULL;

    worker_begin_call(worker, "fi_getinfo");
    const int status = worker->setup->getinfo(worker->setup->api, NULL, NULL, 0, hints, &info);
    if (status == -FI_ENODATA)
        return NULL;
    worker_check(worker, status);
    while (info && !is_subject(info, worker->subject))
        info = info->next;
    return info;
}

/* Asks for what a typical program would, then for less. Returns the hints that succeeded. */
static struct fi_info *negotiate(struct trial_worker *worker, uint64_t caps)
{
    struct fi_info *hints = make_hints(worker, caps == FI_RMA ? FI_RMA | FI_MSG : caps);

    worker->info = find(worker, hints);
    if (!worker->info && caps == FI_RMA) {
        hints->caps &= ~FI_MSG;
        worker->info = find(worker, hints);
    }
    if (!worker->info) {
        hints->domain_attr->cq_data_size = 0;
        worker->info = find(worker, hints);
    }
    if (worker->info)
        return hints;

    hints->mode |= FI_MSG_PREFIX;
    if (find(worker, hints))
        worker_fail(worker, VERDICT_UNTESTED, "it needs FI_MSG_PREFIX, which trials do not speak");
    worker_fail(worker, VERDICT_DECLINED, "fi_getinfo does not offer %s",
                caps == FI_MSG      ? "FI_MSG"
                : caps == FI_TAGGED ? "FI_TAGGED"
                : caps == FI_RMA    ? "FI_RMA"
                                    : "FI_ATOMIC");
}

static void open_fabric(struct trial_worker *worker)
{
    struct fi_eq_attr attr = {.wait_obj = FI_WAIT_UNSPEC};
    __typeof__(fi_fabric) *const fi_fabric = worker->setup->fabric;

    WORKER_TRY(worker, fi_fabric(worker->info->fabric_attr, &worker->fabric, NULL));
    if (worker->subject->type == FI_EP_MSG)
        WORKER_TRY(worker, fi_eq_open(worker->fabric, &attr, &worker->eq, NULL));
    else if (ofi_quirks_of(worker->subject->provider)->aborts_without_eq)
        WORKER_TRY(worker, fi_eq_open(worker->fabric, &attr, &worker->errors, NULL));
}

static void open_endpoint(struct trial_worker *worker, enum fi_wait_obj wait)
{
    struct fi_cq_attr cq_attr = {.size = 64, .format = FI_CQ_FORMAT_TAGGED, .wait_obj = wait};
    struct fi_av_attr av_attr = {.type = worker->info->domain_attr->av_type, .count = 4};
    struct fid_ep *ep;

    ofi_quirks_shorten_queues(ofi_quirks_of(worker->subject->provider), worker->info);
    WORKER_TRY(worker, fi_domain(worker->fabric, worker->info, &worker->domain, NULL));
    worker_begin_call(worker, "fi_cq_open");
    int status = fi_cq_open(worker->domain, &cq_attr, &worker->cq, NULL);
    if (status != 0 && wait != FI_WAIT_NONE)
        worker_fail(worker, VERDICT_DECLINED, "fi_cq_open offers no such wait object");
    worker_check(worker, status);

    worker_begin_call(worker, "fi_endpoint");
    status = fi_endpoint(worker->domain, worker->info, &ep, NULL);
    if (status == -FI_ENODATA && worker->info->caps & FI_TAGGED) {
        worker->setup_remark = "fi_endpoint fails until mem_tag_format is zeroed";
        worker->info->ep_attr->mem_tag_format = 0;
        status = fi_endpoint(worker->domain, worker->info, &ep, NULL);
    }
    worker_check(worker, status);

    if (!worker->eq)
        WORKER_TRY(worker, fi_av_open(worker->domain, &av_attr, &worker->av, NULL));
    WORKER_TRY(worker, fi_ep_bind(ep, worker->eq ? &worker->eq->fid : &worker->av->fid, 0));
    WORKER_TRY(worker, fi_ep_bind(ep, &worker->cq->fid, FI_TRANSMIT | FI_RECV));
    if (worker->errors)
        WORKER_TRY(worker, fi_ep_bind(ep, &worker->errors->fid, 0));
    WORKER_TRY(worker, fi_enable(ep));
    worker->ep = ep;
}

/* `owner` is NULL at an end that has no name to give. */
static struct trial_address exchange_names(struct trial_worker *worker, struct fid *owner)
{
    struct trial_address name = {0};
    size_t size = owner ? sizeof name.bytes : 0;

    if (owner)
        WORKER_TRY(worker, fi_getname(owner, name.bytes, &size));
    name.size = (uint32_t)size;
    worker_exchange(worker, &name.size, sizeof name.size);
    name.size = MIN(name.size, sizeof name.bytes);
    for (size_t done = 0; done < MAX(MIN(size, sizeof name.bytes), name.size);
         done += TRIAL_MESSAGE_BODY)
        worker_exchange(worker, name.bytes + done, TRIAL_MESSAGE_BODY);
    name.end = 0;
    return name;
}

static void join_unconnected(struct trial_worker *worker, enum fi_wait_obj wait)
{
    open_fabric(worker);
    open_endpoint(worker, wait);
    const struct trial_address name = exchange_names(worker, &worker->ep->fid);

    worker->peer = FI_ADDR_NOTAVAIL;
    WORKER_TRY(worker, fi_av_insert(worker->av, name.bytes, 1, &worker->peer, 0, NULL));
    if (worker->peer == FI_ADDR_NOTAVAIL)
        worker_fail(worker, VERDICT_ERROR, "fi_av_insert does not take the peer's address");
}

static struct fi_info *await_event(struct trial_worker *worker, uint32_t wanted)
{
    const uint64_t deadline = clock_deadline(2 * worker->setup->timeout_ns);
    struct fi_eq_cm_entry entry = {0};
    struct fi_eq_err_entry error = {0};
    uint32_t event = 0;
    ssize_t status;

    worker_begin_call(worker, "fi_eq_read");
    while ((status = fi_eq_read(worker->eq, &event, &entry, sizeof entry, 0)) == -FI_EAGAIN) {
        if (clock_now_ns() >= deadline)
            worker_fail(worker, VERDICT_HUNG, "the connection is never made");
        worker_progress(worker);
    }
    if (status == -FI_EAVAIL && fi_eq_readerr(worker->eq, &error, 0) > 0)
        worker_fail(worker, VERDICT_ERROR, "connecting: %s",
                    worker->setup->strerror(abs(error.err)));
    worker_check(worker, status);
    if (event != wanted)
        worker_fail(worker, VERDICT_WRONG, "connection event %u came in place of %u", event,
                    wanted);
    return entry.info;
}

static void accept_peer(struct trial_worker *worker, enum fi_wait_obj wait)
{
    open_fabric(worker);
    WORKER_TRY(worker, fi_passive_ep(worker->fabric, worker->info, &worker->listener, NULL));
    WORKER_TRY(worker, fi_pep_bind(worker->listener, &worker->eq->fid, 0));
    WORKER_TRY(worker, fi_listen(worker->listener));
    exchange_names(worker, &worker->listener->fid);

    worker->info = await_event(worker, FI_CONNREQ);
    if (!worker->info)
        worker_fail(worker, VERDICT_WRONG, "a connection request has no info");
    open_endpoint(worker, wait);
    WORKER_TRY(worker, fi_accept(worker->ep, NULL, 0));
    await_event(worker, FI_CONNECTED);
}

static void connect_to_peer(struct trial_worker *worker, struct fi_info *hints,
                            enum fi_wait_obj wait)
{
    struct trial_address name = exchange_names(worker, NULL);

    /*
     * verbs resolves the route in fi_getinfo, so it is asked again with the destination. Others are
     * not: sockets would then grant capabilities that its listener rejects.
     */
    hints->addr_format = worker->info->addr_format;
    hints->dest_addr = name.bytes;
    hints->dest_addrlen = name.size;
    struct fi_info *routed =
        strcmp(worker->subject->provider, "verbs") == 0 ? find(worker, hints) : NULL;
    hints->dest_addr = NULL;
    if (routed)
        worker->info = routed;

    open_fabric(worker);
    open_endpoint(worker, wait);
    WORKER_TRY(worker, fi_connect(worker->ep, name.bytes, NULL, 0));
    await_event(worker, FI_CONNECTED);
}

struct fid_mr *setup_register(struct trial_worker *worker, void *memory, uint64_t access,
                              uint64_t key)
{
    const int mode = worker->info->domain_attr->mr_mode;
    struct fid_mr *mr;

    if (!(access & FI_REMOTE_WRITE) && !(mode & FI_MR_LOCAL))
        return NULL;
    WORKER_TRY(worker,
               fi_mr_reg(worker->domain, memory, WORKER_MEMORY, access, 0, key, 0, &mr, NULL));
    if (mode & FI_MR_ENDPOINT) {
        WORKER_TRY(worker, fi_mr_bind(mr, &worker->ep->fid, 0));
        WORKER_TRY(worker, fi_mr_enable(mr));
    }
    return mr;
}

static void exchange_keys(struct trial_worker *worker)
{
    const int mode = worker->info->domain_attr->mr_mode;
    struct trial_rma_key key = {.address = mode & FI_MR_VIRT_ADDR ? (uintptr_t)worker->memory : 0};

    if (mode & FI_MR_RAW) {
        size_t size = sizeof key.raw;
        WORKER_TRY(worker, fi_mr_raw_attr(worker->mr, &key.address, key.raw, &size, 0));
        key.raw_size = size;
    } else {
        key.key = fi_mr_key(worker->mr);
    }
    const uint64_t raw_size = key.raw_size;
    worker_exchange(worker, &key, sizeof key);
    if (key.raw_size != raw_size)
        worker_fail(worker, VERDICT_ERROR, "the two ends' memory keys differ in size");
    if (mode & FI_MR_RAW)
        WORKER_TRY(worker,
                   fi_mr_map_raw(worker->domain, key.address, key.raw, raw_size, &key.key, 0));
    worker->peer_address = key.address;
    worker->peer_key = key.key;
}

void setup_connect(struct trial_worker *worker, uint64_t caps, enum fi_wait_obj wait)
{
    const bool remote = caps & (FI_RMA | FI_ATOMIC);
    const uint64_t remote_access = FI_READ | FI_WRITE | FI_REMOTE_READ | FI_REMOTE_WRITE;
    struct fi_info *hints = negotiate(worker, caps);

    if (worker->subject->type != FI_EP_MSG)
        join_unconnected(worker, wait);
    else if (worker->initiator)
        connect_to_peer(worker, hints, wait);
    else
        accept_peer(worker, wait);

    worker->memory =
        mmap(NULL, WORKER_MEMORY, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (worker->memory == MAP_FAILED)
        worker_fail(worker, VERDICT_UNTESTED, "there is no memory for the trial");
    worker->mr =
        setup_register(worker, worker->memory, FI_SEND | FI_RECV | (remote ? remote_access : 0), 1);
    if (remote)
        exchange_keys(worker);
}

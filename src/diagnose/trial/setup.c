/* Opens one end of a trial, of any endpoint type, and joins it to the other. */
#include <rdma/fi_cm.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "diagnose/trial/channel.h"
#include "diagnose/trial/side.h"

struct name {
    uint32_t size;
    uint8_t bytes[8 * FRAME_BODY]; /* lnx's holds an address for each domain that it links */
    uint8_t end;                   /* of a name that is a string */
};

struct key {
    uint64_t address, key, raw_size;
    uint8_t raw[256];
};

/* A child's life is too short for freeing infos to matter. */
static struct fi_info *make_hints(const struct side *side, uint64_t caps)
{
    const struct trial_subject *subject = side->subject;
    struct fi_info *hints = side->setup->dupinfo(NULL);

    if (!hints)
        abort();
    hints->caps = caps;
    hints->mode = FI_CONTEXT | FI_CONTEXT2 | FI_RX_CQ_DATA;
    hints->ep_attr->type = subject->type;
    hints->domain_attr->mr_mode = (FI_MR_LOCAL | FI_MR_RAW | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED |
                                   FI_MR_PROV_KEY | FI_MR_ENDPOINT) &
                                  ~(int)subject->refused_mr_mode;
    hints->domain_attr->cq_data_size = 4;
    hints->fabric_attr->prov_name = strdup(subject->provider);
    return hints;
}

/* The subject holds only the start of a long domain's name, as lnx makes them. */
static bool is_subject(const struct fi_info *info, const struct trial_subject *subject)
{
    return strcmp(info->fabric_attr->prov_name, subject->provider) == 0 &&
           info->domain_attr->name &&
           strncmp(info->domain_attr->name, subject->domain, sizeof subject->domain - 1) == 0;
}

static struct fi_info *find(struct side *side, const struct fi_info *hints)
{
    struct fi_info *info = NULL;

    side_stage(side, "fi_getinfo");
    const int status = side->setup->getinfo(side->setup->api, NULL, NULL, 0, hints, &info);
    if (status == -FI_ENODATA)
        return NULL;
    side_check(side, status);
    while (info && !is_subject(info, side->subject))
        info = info->next;
    return info;
}

/* Asks as a typical program would, and then for less. Returns the hints that found `side->info`. */
static struct fi_info *negotiate(struct side *side, uint64_t caps)
{
    struct fi_info *hints = make_hints(side, caps == FI_RMA ? FI_RMA | FI_MSG : caps);

    side->info = find(side, hints);
    if (!side->info && hints->caps != caps) {
        hints->caps = caps;
        side->info = find(side, hints);
    }
    if (!side->info) {
        hints->domain_attr->cq_data_size = 0;
        side->info = find(side, hints);
    }
    if (side->info)
        return hints;

    hints->mode |= FI_MSG_PREFIX;
    if (find(side, hints))
        side_fail(side, VERDICT_UNTESTED, "it needs FI_MSG_PREFIX, which trials do not speak");
    side_fail(side, VERDICT_DECLINED, "fi_getinfo does not offer %s",
              caps == FI_MSG      ? "FI_MSG"
              : caps == FI_TAGGED ? "FI_TAGGED"
              : caps == FI_RMA    ? "FI_RMA"
                                  : "FI_ATOMIC");
}

static void open_fabric(struct side *side)
{
    struct fi_eq_attr attr = {.wait_obj = FI_WAIT_UNSPEC};
    __typeof__(fi_fabric) *const fi_fabric = side->setup->fabric;

    SIDE_TRY(side, fi_fabric(side->info->fabric_attr, &side->fabric, NULL));
    if (side->subject->type == FI_EP_MSG)
        SIDE_TRY(side, fi_eq_open(side->fabric, &attr, &side->eq, NULL));
}

static void open_endpoint(struct side *side, enum fi_wait_obj wait)
{
    struct fi_cq_attr cq_attr = {.size = 64, .format = FI_CQ_FORMAT_TAGGED, .wait_obj = wait};
    struct fi_av_attr av_attr = {.type = side->info->domain_attr->av_type, .count = 4};
    struct fid_ep *ep;

    SIDE_TRY(side, fi_domain(side->fabric, side->info, &side->domain, NULL));
    side_stage(side, "fi_cq_open");
    int status = fi_cq_open(side->domain, &cq_attr, &side->cq, NULL);
    if (status != 0 && wait != FI_WAIT_NONE)
        side_fail(side, VERDICT_DECLINED, "fi_cq_open offers no such wait object");
    side_check(side, status);

    side_stage(side, "fi_endpoint");
    status = fi_endpoint(side->domain, side->info, &ep, NULL);
    if (status == -FI_ENODATA && side->info->caps & FI_TAGGED) {
        side->setup_remark = "fi_endpoint fails until mem_tag_format is zeroed";
        side->info->ep_attr->mem_tag_format = 0;
        status = fi_endpoint(side->domain, side->info, &ep, NULL);
    }
    side_check(side, status);

    if (!side->eq)
        SIDE_TRY(side, fi_av_open(side->domain, &av_attr, &side->av, NULL));
    SIDE_TRY(side, fi_ep_bind(ep, side->eq ? &side->eq->fid : &side->av->fid, 0));
    SIDE_TRY(side, fi_ep_bind(ep, &side->cq->fid, FI_TRANSMIT | FI_RECV));
    SIDE_TRY(side, fi_enable(ep));
    side->ep = ep;
}

/* `owner` is NULL at an end that has no name to give. */
static struct name swap_names(struct side *side, struct fid *owner)
{
    struct name name = {0};
    size_t size = owner ? sizeof name.bytes : 0;

    if (owner)
        SIDE_TRY(side, fi_getname(owner, name.bytes, &size));
    name.size = (uint32_t)size;
    side_meet(side, &name.size, sizeof name.size);
    name.size = MIN(name.size, sizeof name.bytes);
    for (size_t done = 0; done < MAX(MIN(size, sizeof name.bytes), name.size); done += FRAME_BODY)
        side_meet(side, name.bytes + done, FRAME_BODY);
    name.end = 0;
    return name;
}

static void join_unconnected(struct side *side, enum fi_wait_obj wait)
{
    open_fabric(side);
    open_endpoint(side, wait);
    const struct name name = swap_names(side, &side->ep->fid);

    side->peer = FI_ADDR_NOTAVAIL;
    SIDE_TRY(side, fi_av_insert(side->av, name.bytes, 1, &side->peer, 0, NULL));
    if (side->peer == FI_ADDR_NOTAVAIL)
        side_fail(side, VERDICT_ERROR, "fi_av_insert does not take the peer's address");
}

static struct fi_info *await_event(struct side *side, uint32_t wanted)
{
    const uint64_t deadline = clock_deadline(2 * side->setup->patience_ns);
    struct fi_eq_cm_entry entry = {0};
    struct fi_eq_err_entry error = {0};
    uint32_t event = 0;
    ssize_t status;

    side_stage(side, "fi_eq_read");
    while ((status = fi_eq_read(side->eq, &event, &entry, sizeof entry, 0)) == -FI_EAGAIN) {
        if (clock_now_ns() >= deadline)
            side_fail(side, VERDICT_HUNG, "the connection is never made");
        side_progress(side);
    }
    if (status == -FI_EAVAIL && fi_eq_readerr(side->eq, &error, 0) > 0)
        side_fail(side, VERDICT_ERROR, "connecting: %s", side->setup->strerror(abs(error.err)));
    side_check(side, status);
    if (event != wanted)
        side_fail(side, VERDICT_WRONG, "connection event %u came in place of %u", event, wanted);
    return entry.info;
}

static void accept_peer(struct side *side, enum fi_wait_obj wait)
{
    open_fabric(side);
    SIDE_TRY(side, fi_passive_ep(side->fabric, side->info, &side->listener, NULL));
    SIDE_TRY(side, fi_pep_bind(side->listener, &side->eq->fid, 0));
    SIDE_TRY(side, fi_listen(side->listener));
    swap_names(side, &side->listener->fid);

    side->info = await_event(side, FI_CONNREQ);
    if (!side->info)
        side_fail(side, VERDICT_WRONG, "a connection request has no info");
    open_endpoint(side, wait);
    SIDE_TRY(side, fi_accept(side->ep, NULL, 0));
    await_event(side, FI_CONNECTED);
}

static void connect_to_peer(struct side *side, struct fi_info *hints, enum fi_wait_obj wait)
{
    struct name name = swap_names(side, NULL);

    /* verbs resolves the route in fi_getinfo. Asked so, sockets grants caps that its listener
     * rejects. */
    hints->addr_format = side->info->addr_format;
    hints->dest_addr = name.bytes;
    hints->dest_addrlen = name.size;
    struct fi_info *routed =
        strcmp(side->subject->provider, "verbs") == 0 ? find(side, hints) : NULL;
    hints->dest_addr = NULL;
    if (routed)
        side->info = routed;

    open_fabric(side);
    open_endpoint(side, wait);
    SIDE_TRY(side, fi_connect(side->ep, name.bytes, NULL, 0));
    await_event(side, FI_CONNECTED);
}

struct fid_mr *side_register(struct side *side, void *memory, uint64_t access, uint64_t key)
{
    const int mode = side->info->domain_attr->mr_mode;
    struct fid_mr *mr;

    if (!(access & FI_REMOTE_WRITE) && !(mode & FI_MR_LOCAL))
        return NULL;
    SIDE_TRY(side, fi_mr_reg(side->domain, memory, SIDE_MEMORY, access, 0, key, 0, &mr, NULL));
    if (mode & FI_MR_ENDPOINT) {
        SIDE_TRY(side, fi_mr_bind(mr, &side->ep->fid, 0));
        SIDE_TRY(side, fi_mr_enable(mr));
    }
    return mr;
}

static void swap_keys(struct side *side)
{
    const int mode = side->info->domain_attr->mr_mode;
    struct key key = {.address = mode & FI_MR_VIRT_ADDR ? (uintptr_t)side->memory : 0};

    if (mode & FI_MR_RAW) {
        size_t size = sizeof key.raw;
        SIDE_TRY(side, fi_mr_raw_attr(side->mr, &key.address, key.raw, &size, 0));
        key.raw_size = size;
    } else {
        key.key = fi_mr_key(side->mr);
    }
    const uint64_t raw_size = key.raw_size;
    side_meet(side, &key, sizeof key);
    if (key.raw_size != raw_size)
        side_fail(side, VERDICT_ERROR, "the two ends' memory keys differ in size");
    if (mode & FI_MR_RAW)
        SIDE_TRY(side, fi_mr_map_raw(side->domain, key.address, key.raw, raw_size, &key.key, 0));
    side->peer_address = key.address;
    side->peer_key = key.key;
}

void side_set_up(struct side *side, uint64_t caps, enum fi_wait_obj wait)
{
    const bool remote = caps & (FI_RMA | FI_ATOMIC);
    const uint64_t remote_access = FI_READ | FI_WRITE | FI_REMOTE_READ | FI_REMOTE_WRITE;
    struct fi_info *hints = negotiate(side, caps);

    if (side->subject->type != FI_EP_MSG)
        join_unconnected(side, wait);
    else if (side->initiator)
        connect_to_peer(side, hints, wait);
    else
        accept_peer(side, wait);

    side->memory =
        mmap(NULL, SIDE_MEMORY, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (side->memory == MAP_FAILED)
        side_fail(side, VERDICT_UNTESTED, "there is no memory for the trial");
    side->mr =
        side_register(side, side->memory, FI_SEND | FI_RECV | (remote ? remote_access : 0), 1);
    if (remote)
        swap_keys(side);
}

/* Opens, connects and drives the endpoints of a test. */
#include "standin/node.h"

#include <sched.h>

struct fi_info *node_hints(const char *provider)
{
    const struct ofi_library *ofi = ofi_library();
    assert_non_null(ofi);
    struct fi_info *hints = ofi->dupinfo(NULL);

    hints->caps = FI_MSG | FI_RMA;
    hints->mode = FI_CONTEXT | FI_CONTEXT2;
    hints->ep_attr->type = FI_EP_RDM;
    hints->domain_attr->mr_mode = FI_MR_LOCAL | FI_MR_RAW | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED |
                                  FI_MR_PROV_KEY | FI_MR_ENDPOINT | FI_MR_HMEM;
    hints->domain_attr->cq_data_size = 4;
    hints->fabric_attr->prov_name = strdup(provider);
    return hints;
}

void node_create(struct node *node, const struct fi_info *hints)
{
    const struct ofi_library *ofi = ofi_library();
    struct fi_av_attr av_attr = {.type = FI_AV_TABLE};

    if (node->cq_attr.format == FI_CQ_FORMAT_UNSPEC)
        node->cq_attr.format = FI_CQ_FORMAT_TAGGED;
    assert_int_equal(ofi->getinfo(ofi->api, "127.0.0.1", NULL, FI_SOURCE, hints, &node->info), 0);
    assert_int_equal(ofi->fabric(node->info->fabric_attr, &node->fabric, NULL), 0);
    assert_int_equal(fi_domain(node->fabric, node->info, &node->domain, NULL), 0);
    assert_int_equal(fi_av_open(node->domain, &av_attr, &node->av, NULL), 0);
    assert_int_equal(fi_cq_open(node->domain, &node->cq_attr, &node->tx, NULL), 0);
    assert_int_equal(fi_cq_open(node->domain, &node->cq_attr, &node->rx, NULL), 0);
    assert_int_equal(fi_endpoint(node->domain, node->info, &node->ep, NULL), 0);
    assert_int_equal(fi_ep_bind(node->ep, &node->av->fid, 0), 0);
    assert_int_equal(fi_ep_bind(node->ep, &node->tx->fid, FI_TRANSMIT | node->bind_flags), 0);
    assert_int_equal(fi_ep_bind(node->ep, &node->rx->fid, FI_RECV), 0);
}

void node_enable(struct node *node)
{
    const uint64_t access =
        FI_SEND | FI_RECV | FI_READ | FI_WRITE | FI_REMOTE_READ | FI_REMOTE_WRITE;

    assert_int_equal(fi_enable(node->ep), 0);
    node->memory = calloc(1, NODE_MEMORY);
    assert_int_equal(
        fi_mr_reg(node->domain, node->memory, NODE_MEMORY, access, 0, 1, 0, &node->mr, NULL), 0);
    if (node->info->domain_attr->mr_mode & FI_MR_ENDPOINT) {
        assert_int_equal(fi_mr_bind(node->mr, &node->ep->fid, 0), 0);
        assert_int_equal(fi_mr_enable(node->mr), 0);
    }
    node->desc = fi_mr_desc(node->mr);
}

void node_open(struct node *node, const struct fi_info *hints)
{
    node_create(node, hints);
    node_enable(node);
}

void node_close(struct node *node)
{
    if (node->other && node->info->domain_attr->mr_mode & FI_MR_RAW)
        fi_mr_unmap_key(node->domain, node->key);
    if (node->other && node->other->other == node)
        node->other->other = node->other;

    struct fid *const fids[] = {(struct fid *)node->mr, (struct fid *)node->ep, &node->tx->fid,
                                &node->rx->fid,         &node->av->fid,         &node->domain->fid,
                                &node->fabric->fid};
    for (size_t i = 0; i < COUNT_OF(fids); i++)
        assert_int_equal(fids[i] ? fi_close(fids[i]) : 0, 0);
    ofi_library()->freeinfo(node->info);
    free(node->memory);
    *node = (struct node){0};
}

void node_connect(struct node *node, struct node *other)
{
    const int mode = node->info->domain_attr->mr_mode;
    uint8_t name[256], key[256];
    size_t size = sizeof name;

    assert_int_equal(fi_getname(&other->ep->fid, name, &size), 0);
    assert_int_equal(fi_av_insert(node->av, name, 1, &node->peer, 0, NULL), 1);
    node->other = other;
    node->key = fi_mr_key(other->mr);
    node->address = mode & FI_MR_VIRT_ADDR ? (uintptr_t)other->memory : 0;
    if (mode & FI_MR_RAW) {
        size = sizeof key;
        assert_int_equal(fi_mr_raw_attr(other->mr, &node->address, key, &size, 0), 0);
        assert_int_equal(fi_mr_map_raw(node->domain, node->address, key, size, &node->key, 0), 0);
    }
}

void node_pair(struct node *a, struct node *b, struct fi_info *hints)
{
    node_open(a, hints);
    node_open(b, hints);
    node_connect(a, b);
    node_connect(b, a);
    ofi_library()->freeinfo(hints);
}

void node_progress(const struct node *node)
{
    const struct node *const both[] = {node, node->other ? node->other : node};

    for (size_t i = 0; i < COUNT_OF(both); i++) {
        fi_cq_read(both[i]->tx, NULL, 0);
        fi_cq_read(both[i]->rx, NULL, 0);
    }
    sched_yield();
}

struct fi_cq_err_entry node_next(const struct node *node, struct fid_cq *cq)
{
    struct fi_cq_err_entry entry = {0};
    const ssize_t count = NODE_TRY(node, fi_cq_read(cq, &entry, 1));

    assert_int_equal(count == -FI_EAVAIL ? fi_cq_readerr(cq, &entry, 0) : count, 1);
    return entry;
}

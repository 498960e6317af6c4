# shellcheck shell=bash
# The real shim in a stack. It tries the provider first, which is too slow for the default tests.
source "$(dirname "${BASH_SOURCE[0]}")/toys.sh"

# ./app writes to itself with fi_writedata, and prints what arrives.
build_writer() {
    cat >writer.c <<'END'
#include <rdma/fi_cm.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_rma.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>
#define TRY(call) if ((result = (call)) < 0) return fi_strerror(-result)
const char *writes(void)
{
    static char source[] = "landed", target[8], name[256], text[64];
    struct fi_info *hints = fi_allocinfo(), *info;
    struct fid_fabric *fabric; struct fid_domain *domain; struct fid_ep *ep;
    struct fid_av *av; struct fid_cq *cq; struct fid_mr *mr;
    struct fi_cq_data_entry done = {0};
    size_t size = sizeof name; fi_addr_t self; long result;
    alarm(60);
    hints->caps = FI_MSG | FI_RMA;
    hints->ep_attr->type = FI_EP_RDM;
    hints->domain_attr->cq_data_size = 4;
    hints->domain_attr->mr_mode = FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY | FI_MR_RAW;
    hints->fabric_attr->prov_name = strdup("ofi_mrail");
    TRY(fi_getinfo(FI_VERSION(1, 17), NULL, NULL, 0, hints, &info));
    TRY(fi_fabric(info->fabric_attr, &fabric, NULL));
    TRY(fi_domain(fabric, info, &domain, NULL));
    TRY(fi_av_open(domain, &(struct fi_av_attr){.type = FI_AV_TABLE}, &av, NULL));
    TRY(fi_cq_open(domain, &(struct fi_cq_attr){.format = FI_CQ_FORMAT_DATA}, &cq, NULL));
    TRY(fi_endpoint(domain, info, &ep, NULL));
    TRY(fi_ep_bind(ep, &av->fid, 0));
    TRY(fi_ep_bind(ep, &cq->fid, FI_TRANSMIT | FI_RECV));
    TRY(fi_enable(ep));
    TRY(fi_getname(&ep->fid, name, &size));
    TRY(fi_av_insert(av, name, 1, &self, 0, NULL));
    TRY(fi_mr_reg(domain, target, sizeof target, FI_REMOTE_WRITE, 0, 1, 0, &mr, NULL));
    uint64_t base = 0, key = fi_mr_key(mr); uint8_t raw[64]; size = sizeof raw;
    if (info->domain_attr->mr_mode & FI_MR_RAW) {
        TRY(fi_mr_raw_attr(mr, &base, raw, &size, 0));
        TRY(fi_mr_map_raw(domain, base, raw, size, &key, 0));
    } else if (info->domain_attr->mr_mode & FI_MR_VIRT_ADDR) {
        base = (uint64_t)target;
    }
    while ((result = fi_writedata(ep, source, 7, NULL, 42, self, base, key, NULL)) == -FI_EAGAIN)
        fi_cq_read(cq, &done, 0);
    TRY(result);
    while (!(done.flags & FI_REMOTE_CQ_DATA))
        TRY((result = fi_cq_read(cq, &done, 1)) == -FI_EAGAIN ? 0 : result);
    sprintf(text, "%s with %d", target, (int)done.data);
    return text;
}
END
    program app writes writer.c -lfabric "$(rpath "${override[@]}")"
}

# ofi_mrail really is a provider that offers remote data and has no fi_writedata.
test_the_real_shim_works_around_a_real_provider_with_no_variable_of_ours() {
    need_unsanitized
    toy_stack
    build_writer
    export FI_PROVIDER=tcp,ofi_rxm,ofi_mrail FI_OFI_MRAIL_ADDR=127.0.0.1 XDG_RUNTIME_DIR=$PWD
    local libfabric
    libfabric=$(gcc -print-file-name=libfabric.so.1)
    apply 0 "$libfabric"
    prints ./app Function not implemented
    apply 0 --shim "$libfabric"
    prints ./app landed with 42
}

run_case "$@"

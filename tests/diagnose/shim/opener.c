/*
 * Lists the providers that a libfabric offers for the hints of aws-ofi-nccl's RDMA transport.
 *
 *   opener LIBRARY          those of its 1.20.0
 *   opener LIBRARY 1.19.2   that version's, which lack FI_MR_ENDPOINT
 *   opener LIBRARY none     no hints at all
 *   opener LIBRARY calls N  makes N calls, each with other hints
 */
#include <dlfcn.h>
#include <rdma/fabric.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int main(int argc, char **argv)
{
    void *library = dlopen(argv[1], RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return 2;
    __typeof__(fi_getinfo) *getinfo = dlvsym(library, "fi_getinfo", "FABRIC_1.3");
    __typeof__(fi_dupinfo) *dupinfo = dlsym(library, "fi_dupinfo");
    __typeof__(fi_freeinfo) *freeinfo = dlsym(library, "fi_freeinfo");
    struct fi_info *hints = dupinfo(NULL), *list = NULL;

    /* RTLD_NEXT must count from here, and so find the same as a search from the start. */
    if (dlsym(RTLD_NEXT, "dlvsym") != dlsym(RTLD_DEFAULT, "dlvsym"))
        return 3;

    hints->caps = FI_MSG | FI_RMA | FI_HMEM | FI_LOCAL_COMM | FI_REMOTE_COMM;
    hints->mode = FI_CONTEXT | FI_CONTEXT2;
    hints->ep_attr->type = FI_EP_RDM;
    hints->domain_attr->mr_mode = FI_MR_LOCAL | FI_MR_HMEM | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED |
                                  FI_MR_PROV_KEY | (argc == 3 ? 0 : FI_MR_ENDPOINT);
    hints->domain_attr->mr_key_size = 2;
    hints->domain_attr->threading = FI_THREAD_COMPLETION;
    hints->domain_attr->cq_data_size = 4;
    for (long calls = argc > 3 ? strtol(argv[3], NULL, 10) : 1; calls > 1; calls--) {
        hints->tx_attr->size = calls;
        if (getinfo(FI_VERSION(1, 17), NULL, NULL, 0, hints, &list) == 0)
            freeinfo(list);
    }
    hints->tx_attr->size = 0;
    const int status = getinfo(FI_VERSION(1, 17), NULL, NULL, 0,
                               argc > 2 && strcmp(argv[2], "none") == 0 ? NULL : hints, &list);
    for (const struct fi_info *info = list; info; info = info->next)
        puts(info->fabric_attr->prov_name);
    freeinfo(hints);
    freeinfo(list);
    return status != 0;
}

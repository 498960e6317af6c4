/*
 * Sets up libfabric step by step, as an MPI library would, and carries on after every failure.
 *
 *   ask, ask=NAME   calls fi_getinfo, for any provider or for that one
 *   ask-too-much    the same, with an inject_size that no provider has
 *   open            opens and enables an endpoint from the last answer
 *   register        registers memory in its domain
 *   close           closes that endpoint
 *   fail            exits with 3
 *   kill            kills its parent and itself, as a launcher does when a rank aborts
 *   wait            creates the file `waiting`, and sleeps
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void *library;
static struct fi_info *answer;
static struct fid_domain *domain;
static struct fid_ep *ep;

#define CALL(name) ((__typeof__(name) *)dlsym(library, #name))

static void ask(const char *provider, size_t inject_size)
{
    /* First, so that the shim takes a stand-in for libfabric, and not the one that it loads. */
    __typeof__(fi_getinfo) *getinfo = CALL(fi_getinfo);
    struct fi_info *hints = CALL(fi_dupinfo)(NULL), *found;

    hints->caps = FI_MSG;
    hints->ep_attr->type = FI_EP_RDM;
    hints->tx_attr->inject_size = inject_size;
    hints->fabric_attr->prov_name = provider ? strdup(provider) : NULL;
    if (getinfo(FI_VERSION(1, 17), NULL, NULL, 0, hints, &found) == 0)
        answer = found;
}

static void open_endpoint(void)
{
    struct fid_fabric *fabric;
    struct fid_av *av;
    struct fid_cq *cq;

    if (answer && CALL(fi_fabric)(answer->fabric_attr, &fabric, NULL) == 0 &&
        fi_domain(fabric, answer, &domain, NULL) == 0 &&
        fi_av_open(domain, &(struct fi_av_attr){.type = FI_AV_TABLE}, &av, NULL) == 0 &&
        fi_cq_open(domain, &(struct fi_cq_attr){.format = FI_CQ_FORMAT_MSG}, &cq, NULL) == 0 &&
        fi_endpoint(domain, answer, &ep, NULL) == 0 && fi_ep_bind(ep, &av->fid, 0) == 0 &&
        fi_ep_bind(ep, &cq->fid, FI_TRANSMIT | FI_RECV) == 0)
        fi_enable(ep);
}

static void take_step(const char *step)
{
    static char memory[4096];
    struct fid_mr *mr;

    if (strcmp(step, "ask") == 0 || strncmp(step, "ask=", 4) == 0)
        ask(step[3] ? step + 4 : NULL, 0);
    else if (strcmp(step, "ask-too-much") == 0)
        ask(NULL, 1 << 30);
    else if (strcmp(step, "open") == 0)
        open_endpoint();
    else if (strcmp(step, "register") == 0)
        fi_mr_reg(domain, memory, sizeof memory, FI_SEND, 0, 0, 0, &mr, NULL);
    else if (strcmp(step, "close") == 0)
        fi_close(&ep->fid);
    else if (strcmp(step, "kill") == 0 && kill(getppid(), SIGKILL) == 0)
        raise(SIGKILL);
    else if (strcmp(step, "wait") == 0 && creat("waiting", 0600) >= 0)
        sleep(100);
    else
        _exit(strcmp(step, "fail") == 0 ? 3 : 2);
}

int main(int argc, char **argv)
{
    const char *path = getenv("WEFT_LIBFABRIC");

    library = dlopen(path ? path : "libfabric.so.1", RTLD_NOW);
    for (int i = 1; library && i < argc; i++)
        take_step(argv[i]);
    _exit(library ? 0 : 2); /* it has freed nothing */
}

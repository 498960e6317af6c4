/*
 * Pipelined fi_writedata between two processes on loopback. Prints the bytes a second that the
 * target's completions announce.
 *
 *   bench-shim-writes PROVIDER BYTES MILLISECONDS
 */
#include <rdma/fi_cm.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_rma.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"
#include "link/ofi/library.h"

enum {
    WINDOW = 32,
    KEY = 1
};

#define WARM_UP_NS (100 * NS_PER_MS)
#define MUST(call) must(#call, (call) >= 0)

struct end {
    struct fid_cq *cq;
    struct fid_ep *ep;
    fi_addr_t peer;
    char *memory;
    size_t size;
};

static void must(const char *what, bool worked)
{
    if (!worked) {
        fprintf(stderr, "bench-shim-writes: failed: %s\n", what);
        _exit(1);
    }
}

static void open_end(struct end *end, const char *provider, int socket)
{
    const struct ofi_library *ofi = ofi_library();
    must(weft_last_error(), ofi != NULL);
    struct fi_info *hints = ofi->dupinfo(NULL), *info;
    struct fid_fabric *fabric;
    struct fid_domain *domain;
    struct fid_av *av;
    struct fid_mr *mr;
    char name[256] = "";

    hints->caps = FI_MSG | FI_RMA;
    hints->ep_attr->type = FI_EP_RDM;
    hints->domain_attr->cq_data_size = 4;
    hints->fabric_attr->prov_name = strdup(provider);
    MUST(ofi->getinfo(ofi->api, "127.0.0.1", NULL, FI_SOURCE, hints, &info));
    MUST(ofi->fabric(info->fabric_attr, &fabric, NULL));
    MUST(fi_domain(fabric, info, &domain, NULL));
    MUST(fi_av_open(domain, &(struct fi_av_attr){.type = FI_AV_TABLE}, &av, NULL));
    MUST(fi_cq_open(domain, &(struct fi_cq_attr){.format = FI_CQ_FORMAT_DATA}, &end->cq, NULL));
    MUST(fi_endpoint(domain, info, &end->ep, NULL));
    MUST(fi_ep_bind(end->ep, &av->fid, 0));
    MUST(fi_ep_bind(end->ep, &end->cq->fid, FI_TRANSMIT | FI_RECV));
    MUST(fi_enable(end->ep));

    must("malloc", (end->memory = malloc(end->size)) != NULL);
    memset(end->memory, 1, end->size);
    MUST(fi_mr_reg(domain, end->memory, end->size, FI_REMOTE_WRITE, 0, KEY, 0, &mr, NULL));
    MUST(fi_getname(&end->ep->fid, name, &(size_t){sizeof name}));
    MUST(send(socket, name, sizeof name, 0));
    must("meeting the peer", recv(socket, name, sizeof name, MSG_WAITALL) == sizeof name);
    MUST(fi_av_insert(av, name, 1, &end->peer, 0, NULL));
}

static size_t take_completions(const struct end *end)
{
    struct fi_cq_data_entry entries[WINDOW];
    const ssize_t count = fi_cq_read(end->cq, entries, WINDOW);

    must("fi_cq_read", count >= 0 || count == -FI_EAGAIN);
    return count > 0 ? (size_t)count : 0;
}

static _Noreturn void write_for_ever(const struct end *end)
{
    for (size_t in_flight = 0;; in_flight -= take_completions(end)) {
        for (ssize_t status = 0; status == 0 && in_flight < WINDOW; in_flight += status == 0) {
            status =
                fi_writedata(end->ep, end->memory, end->size, NULL, 1, end->peer, 0, KEY, NULL);
            must("fi_writedata", status == 0 || status == -FI_EAGAIN);
        }
    }
}

/* Returns writes a second, from now to the first arrival after the time is up. */
static double count_arrivals(const struct end *end, uint64_t duration_ns)
{
    const uint64_t began = clock_now_ns();
    size_t total = 0, count;

    do
        total += count = take_completions(end);
    while (count == 0 || clock_now_ns() - began < duration_ns);
    return (double)total * NS_PER_S / (double)(clock_now_ns() - began);
}

int main(int argc, char **argv)
{
    uint64_t size = 0, ms = 0;
    int sockets[2];

    must("reading PROVIDER BYTES MILLISECONDS", argc == 4 &&
                                                    text_to_u64(argv[2], 1, 1 << 30, &size) &&
                                                    text_to_u64(argv[3], 1, 60000, &ms));
    MUST(socketpair(AF_UNIX, SOCK_STREAM, 0, sockets));
    const pid_t initiator = fork();
    MUST(initiator);
    alarm((unsigned)(ms / 1000) + 60);

    struct end end = {.size = size};
    open_end(&end, argv[1], sockets[initiator == 0]);
    if (initiator == 0)
        write_for_ever(&end);
    count_arrivals(&end, WARM_UP_NS);
    printf("%.0f\n", count_arrivals(&end, ms * NS_PER_MS) * (double)size);
    fflush(stdout);
    kill(initiator, SIGKILL);
    waitpid(initiator, NULL, 0);
    _exit(0);
}

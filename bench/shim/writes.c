/*
 * Pipelined fi_writedata between two processes on loopback, each on a core of its own.
 *
 *   bench-shim-writes PROVIDER
 *
 * Each line of input, "BYTES COUNT", asks for one repetition. The answer is the nanoseconds from
 * its first write until both ends have their last completion. Between repetitions both ends sleep.
 */
#include <inttypes.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_rma.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"
#include "libfabric/library.h"

enum {
    WINDOW = 32,
    KEY = 1,
    LARGEST_WRITE = 16 << 20,
    LONGEST_TURN_S = 60,
};

#define MUST(call) must(#call, (call) >= 0)

struct end {
    struct fid_cq *cq;
    struct fid_ep *ep;
    fi_addr_t peer;
    char *memory;
};

/* Shared by the two processes. */
struct turn {
    uint64_t size, count;
    _Atomic bool target_ready, target_done, initiator_done;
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

    must("malloc", (end->memory = aligned_alloc(4096, LARGEST_WRITE)) != NULL);
    memset(end->memory, 1, LARGEST_WRITE);
    MUST(fi_mr_reg(domain, end->memory, LARGEST_WRITE, FI_REMOTE_WRITE, 0, KEY, 0, &mr, NULL));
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

static void pin(int ordinal)
{
    cpu_set_t allowed, one;

    MUST(sched_getaffinity(0, sizeof allowed, &allowed));
    must("finding two cores", CPU_COUNT(&allowed) >= 2);
    CPU_ZERO(&one);
    for (size_t core = 0; CPU_COUNT(&one) == 0; core++)
        if (CPU_ISSET(core, &allowed) && ordinal-- == 0)
            CPU_SET(core, &one);
    MUST(sched_setaffinity(0, sizeof one, &one));
}

static void take_turn_as_target(const struct end *end, struct turn *turn)
{
    size_t arrived = 0;

    turn->target_ready = true;
    while (arrived < turn->count)
        arrived += take_completions(end);
    turn->target_done = true;
    while (!turn->initiator_done)
        arrived += take_completions(end);
    must("counting the arrivals", arrived == turn->count);
}

static uint64_t take_turn_as_initiator(const struct end *end, struct turn *turn)
{
    size_t posted = 0, completed = 0;

    while (!turn->target_ready)
        sched_yield();
    const uint64_t began = clock_now_ns();
    for (; completed < turn->count || !turn->target_done; completed += take_completions(end)) {
        for (ssize_t status = 0; status == 0 && posted < MIN(turn->count, completed + WINDOW);
             posted += status == 0) {
            status =
                fi_writedata(end->ep, end->memory, turn->size, NULL, 1, end->peer, 0, KEY, NULL);
            must("fi_writedata", status == 0 || status == -FI_EAGAIN);
        }
    }
    turn->initiator_done = true;
    return clock_now_ns() - began;
}

static _Noreturn void follow(const struct end *end, struct turn *turn, int socket)
{
    for (char byte; recv(socket, &byte, 1, 0) == 1; send(socket, &byte, 1, 0))
        take_turn_as_target(end, turn);
    _exit(0);
}

static void lead(const struct end *end, struct turn *turn, int socket)
{
    char size[32], count[32], byte = 0;

    while (scanf("%31s %31s", size, count) == 2) {
        *turn = (struct turn){0};
        must("reading BYTES COUNT", text_to_u64(size, 1, LARGEST_WRITE, &turn->size) &&
                                        text_to_u64(count, 1, UINT32_MAX, &turn->count));
        alarm(LONGEST_TURN_S);
        MUST(send(socket, &byte, 1, 0));
        const uint64_t elapsed = take_turn_as_initiator(end, turn);
        must("ending the turn", recv(socket, &byte, 1, 0) == 1);
        alarm(0);
        printf("%" PRIu64 "\n", elapsed);
        fflush(stdout);
    }
}

int main(int argc, char **argv)
{
    struct turn *turn =
        mmap(NULL, sizeof *turn, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    struct end end = {0};
    int sockets[2];

    must("reading PROVIDER", argc == 2);
    must("mmap", turn != MAP_FAILED);
    MUST(socketpair(AF_UNIX, SOCK_STREAM, 0, sockets));
    const pid_t target = fork();
    MUST(target);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    close(sockets[target != 0]);
    const int socket = sockets[target == 0];

    open_end(&end, argv[1], socket);
    pin(target == 0);
    if (target == 0)
        follow(&end, turn, socket);
    lead(&end, turn, socket);
    close(socket);
    waitpid(target, NULL, 0);
    _exit(0);
}

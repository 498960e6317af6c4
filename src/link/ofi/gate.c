/* Listens for connection requests. */
#include "link/ofi/gate.h"

#include <rdma/fi_cm.h>
#include <rdma/fi_endpoint.h>

bool ofi_gate_open(struct ofi_gate *gate, struct ofi_provider *provider, uint16_t port,
                   struct poller *poller)
{
    struct fid_pep *pep;

    *gate = (struct ofi_gate){.events.provider = provider,
                              .info = ofi_provider_info_at(provider, port)};
    if (gate->info && ofi_events_open(&gate->events, provider, poller) &&
        OFI_TRY(provider, fi_passive_ep, provider->fabric, gate->info, &pep, NULL)) {
        gate->pep = pep;
        if (OFI_TRY(provider, fi_pep_bind, pep, &gate->events.eq->fid, 0) &&
            OFI_TRY(provider, fi_listen, pep) &&
            ofi_get_address(provider, &pep->fid, &gate->address))
            return true;
    }
    ofi_gate_close(gate);
    return false;
}

void ofi_gate_close(struct ofi_gate *gate)
{
    struct ofi_request request;

    /* A request still queued would keep its socket open for good. */
    while (ofi_gate_next(gate, &request))
        ofi_request_finish(&request);
    OFI_CLOSE(gate->pep);
    ofi_events_close(&gate->events);
    if (gate->info)
        gate->events.provider->library->freeinfo(gate->info);
    *gate = (struct ofi_gate){0};
}

bool ofi_gate_next(struct ofi_gate *gate, struct ofi_request *request)
{
    struct ofi_event event;

    while (gate->pep && ofi_events_read(&gate->events, &event)) {
        if (event.info) {
            *request = (struct ofi_request){gate, event.info, event.token};
            return true;
        }
    }
    return false;
}

void ofi_request_finish(struct ofi_request *request)
{
    if (!request->info)
        return;
    fi_reject(request->gate->pep, request->info->handle, NULL, 0);
    request->gate->events.provider->library->freeinfo(request->info);
    request->info = NULL;
}

uint64_t ofi_gate_deadline(struct ofi_gate *gate, uint64_t now)
{
    if (!gate->pep)
        return CLOCK_NEVER;
    if (gate->events.fd < 0)
        return now + 20 * NS_PER_MS;
    return ofi_may_sleep(gate->events.provider, &gate->events.eq->fid, gate->events.fd)
               ? CLOCK_NEVER
               : now;
}

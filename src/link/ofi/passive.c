#include "link/ofi/passive.h"

#include <rdma/fi_cm.h>
#include <rdma/fi_endpoint.h>

bool ofi_passive_open(struct ofi_passive *passive, struct ofi_provider *provider, uint16_t port,
                      struct poller *poller)
{
    struct fid_pep *pep;

    *passive = (struct ofi_passive){.events.provider = provider,
                                    .info = ofi_provider_info_at(provider, provider->info, port)};
    if (passive->info && ofi_events_open(&passive->events, provider, poller) &&
        OFI_TRY(provider, fi_passive_ep, provider->fabric, passive->info, &pep, NULL)) {
        passive->pep = pep;
        if (OFI_TRY(provider, fi_pep_bind, pep, &passive->events.eq->fid, 0) &&
            OFI_TRY(provider, fi_listen, pep) &&
            ofi_get_address(provider, &pep->fid, &passive->address))
            return true;
    }
    ofi_passive_close(passive);
    return false;
}

void ofi_passive_close(struct ofi_passive *passive)
{
    /* A request that is still queued would keep its socket open for good. */
    ofi_passive_reject_unreserved(passive);
    OFI_CLOSE(passive->pep);
    ofi_events_close(&passive->events);
    if (passive->info)
        passive->events.provider->library->freeinfo(passive->info);
    *passive = (struct ofi_passive){0};
}

void ofi_passive_reserve(struct ofi_passive *passive, struct ofi_reservation *reservation,
                         uint64_t token)
{
    *reservation = (struct ofi_reservation){.token = token};
    LIST_INSERT_HEAD(&passive->reservations, reservation, siblings);
}

void ofi_reservation_cancel(struct ofi_reservation *reservation)
{
    ofi_request_finish(&reservation->request);
    LIST_REMOVE(reservation, siblings);
}

bool ofi_passive_next(struct ofi_passive *passive, struct ofi_request *request)
{
    struct ofi_reservation *reservation;
    struct ofi_event event;

    while (passive->pep && ofi_events_read(&passive->events, &event)) {
        if (!event.info)
            continue;
        *request = (struct ofi_request){passive, event.info, event.token};
        LIST_FOREACH (reservation, &passive->reservations, siblings)
            if (reservation->token == event.token && !reservation->request.info)
                break;
        if (!reservation)
            return true;
        reservation->request = *request;
    }
    return false;
}

void ofi_passive_reject_unreserved(struct ofi_passive *passive)
{
    struct ofi_request request;

    while (ofi_passive_next(passive, &request))
        ofi_request_finish(&request);
}

void ofi_request_finish(struct ofi_request *request)
{
    if (!request->info)
        return;
    fi_reject(request->passive->pep, request->info->handle, NULL, 0);
    request->passive->events.provider->library->freeinfo(request->info);
    request->info = NULL;
}

uint64_t ofi_passive_deadline(struct ofi_passive *passive, uint64_t now)
{
    if (!passive->pep)
        return CLOCK_NEVER;
    if (passive->events.fd < 0)
        return now + 20 * NS_PER_MS;
    return ofi_may_sleep(passive->events.provider, &passive->events.eq->fid, passive->events.fd)
               ? CLOCK_NEVER
               : now;
}

#include "service/service.h"

#include <poll.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#include "base/error.h"
#include "base/json_fields.h"
#include "flow/prompt.h"
#include "replicate/bandwidth.h"
#include "replicate/demand.h"
#include "replicate/destination.h"
#include "service/internal.h"
#include "service/local_status.h"
#include "service/report.h"
#include "service/settings.h"

static bool take_call(void *service, int fd)
{
    return subscriptions_take_call(&((struct service *)service)->subscriptions, fd);
}

static bool open_entries(struct service_parts *parts, const json_t *entries)
{
    json_t *entry;
    size_t i;

    if (!(parts->entries = calloc(json_array_size(entries) + 1, sizeof *parts->entries)))
        return FAIL(false, "no memory for the settings");
    json_array_foreach (entries, i, entry)
        if (!pull_entry_open(&parts->entries[parts->entry_count++], entry))
            return false;
    return true;
}

/* Opening new parts does not disturb the running ones, so a failed reload changes nothing. */
static bool open_parts(struct service *service, struct service_parts *parts, json_t *settings)
{
    json_t *entry;
    size_t i;

    if (settings_listen(settings) && !handover_is_waiting(&service->handover) &&
        !(parts->http = http_open(settings, service->parts.http, service_routes, service)))
        return false;
    if (parts->http)
        http_share_port(parts->http, take_call);
    if (text_or_null(settings, "nmos_registry") &&
        !(parts->nmos = nmos_open(settings, service->parts.nmos, &service->loop)))
        return false;
    json_array_foreach (json_object_get(settings, "serve"), i, entry) {
        const struct transport transport = settings_transport(entry);
        struct catalog *catalog = catalog_open(text_of(entry, "domain"), &transport);
        if (!catalog)
            return false;
        parts->serves[parts->serve_count++] = (struct serve){json_incref(entry), catalog};
    }
    return (!flag_of(settings, "announce") || discovery_load("mdns")) &&
           open_entries(parts, json_object_get(settings, "pull")) &&
           routing_open(&parts->routing, settings, &service->parts.routing);
}

static void close_parts(struct service *service, struct service_parts *parts)
{
    discovery_stop(parts->announcement);
    http_close(parts->http);
    nmos_close(parts->nmos);
    meters_clear(&service->meters);
    routing_close(&parts->routing);
    for (size_t i = 0; i < parts->entry_count; i++)
        pull_entry_close(&parts->entries[i]);
    free(parts->entries);
    for (size_t i = 0; i < parts->serve_count; i++) {
        subscriptions_forget(&service->subscriptions, parts->serves[i].catalog);
        catalog_close(parts->serves[i].catalog);
        json_decref(parts->serves[i].entry);
    }
}

#define SWAP(a, b)                                                                                 \
    do {                                                                                           \
        __typeof__(a) swapped = (a);                                                               \
        (a) = (b);                                                                                 \
        (b) = swapped;                                                                             \
    } while (0)

/* Swaps each new part for a running one that does the same job, so that its media keeps flowing. */
static void keep_running(struct service_parts *old, struct service_parts *new)
{
    if (old->http && new->http && flag_of(new->routing.settings, "announce") &&
        json_equal(json_object_get(old->routing.settings, "listen"),
                   json_object_get(new->routing.settings, "listen")))
        SWAP(old->announcement, new->announcement);
    if (old->http && new->http && http_adopt(old->http, new->http))
        SWAP(old->http, new->http);
    for (size_t i = 0; i < new->serve_count; i++)
        for (size_t j = 0; j < old->serve_count; j++)
            if (json_equal(old->serves[j].entry, new->serves[i].entry))
                SWAP(old->serves[j], new->serves[i]);
}

static void start_pulling(struct service *service)
{
    struct service_parts *parts = &service->parts;
    char name[24];

    pull_table_remove_all(&service->pulls, ORIGIN_SETTINGS);
    for (size_t i = 0; i < parts->entry_count; i++) {
        snprintf(name, sizeof name, "%06zu", i);
        if (!pull_table_put(&service->pulls, ORIGIN_SETTINGS, name, &parts->entries[i]))
            service->loop.log("entry %zu of \"pull\" is not followed: %s", i + 1,
                              weft_last_error());
    }
    routing_start(&parts->routing, &service->pulls, service->loop.log);
    pull_table_reread(&service->pulls);
    pull_table_apply(&service->pulls, &service->loop);
    if (parts->entry_count > 0 && service->local_status < 0)
        service->local_status = local_status_listen();
}

/* A link's secret crosses the HTTP API, so encryption is only as safe as that is. */
static void warn_of_exposed_secrets(const struct service *service, const json_t *settings)
{
    static const char risk[] = "so encryption does not keep out an active party on the path";
    const struct service_parts *parts = &service->parts;

    for (size_t i = 0; i < parts->serve_count; i++)
        if (flag_of(parts->serves[i].entry, "encrypt") && !text_or_null(settings, "tls_cert"))
            service->loop.log(
                "warning: the secrets of links from %s cross the API without TLS, %s; "
                "give --tls-cert and --tls-key",
                parts->serves[i].catalog->name, risk);
    for (size_t i = 0; i < service->pulls.entries.count; i++) {
        const struct pull_entry *entry = service->pulls.entries.items[i];
        const json_t *json = entry->settings.entry;
        const char *server = pull_settings_source(&entry->settings);
        if (flag_of(json, "encrypt") && *server && strncmp(server, "https:", 6) != 0 &&
            !flag_of(json, "tls") && !text_or_null(json, "ca_file"))
            service->loop.log("warning: the secrets of links cross the API of %s without TLS, %s; "
                              "use https",
                              server, risk);
    }
}

static void announce(struct service *service, const json_t *settings)
{
    struct service_parts *parts = &service->parts;

    if (flag_of(settings, "announce") && parts->http && !parts->announcement &&
        !(parts->announcement = discovery_announce(http_address(parts->http))))
        service->loop.log("cannot announce: %s", weft_last_error());
    for (size_t i = 0; i < service->parts.serve_count; i++) {
        const struct catalog *catalog = service->parts.serves[i].catalog;
        if (!catalog->has_scanned && service_url(service))
            service->loop.log("serving %s%s at %s", catalog->name,
                              catalog->domain.made ? ", a new and empty domain," : "",
                              service_url(service));
    }
}

static void note_fixed_settings(const struct service *service, const json_t *settings)
{
    const struct workers_config wanted = settings_workers(settings), *running = &service->workers;

    if (wanted.count != running->count || wanted.is_realtime != running->is_realtime ||
        !CPU_EQUAL(&wanted.cpus, &running->cpus))
        service->loop.log("the number of threads, their CPUs and their priority stay as they are "
                          "until a restart");
}

bool service_reload(struct service *service, json_t *settings)
{
    struct service_parts parts = {0};
    char cause[1024];

    if (!service_check(settings))
        return false;
    nmos_imply(settings);
    if (!open_parts(service, &parts, settings)) {
        text_copy(cause, sizeof cause, weft_last_error());
        close_parts(service, &parts);
        return FAIL(false, "%s", cause);
    }
    note_fixed_settings(service, settings);
    keep_running(&service->parts, &parts);
    SWAP(service->parts, parts);
    close_parts(service, &parts);
    bandwidth_set_limit(1e6 * (double)count_in(settings, "max_rate"));
    start_pulling(service);
    handover_take_settings(&service->handover, settings);
    announce(service, settings);
    warn_of_exposed_secrets(service, settings);
    service->tick_at = 0;
    return true;
}

void service_note_reload(struct service *service, const char *error)
{
    json_decref(service->reload);
    service->reload = json_pack("{so sb so}", "at", count_json((uint64_t)time(NULL)), "ok", !error,
                                "error", text_json(error ? error : ""));
}

/* Each flow and each link takes several descriptors. */
static void allow_more_files(void)
{
    struct rlimit files;

    if (getrlimit(RLIMIT_NOFILE, &files) != 0)
        return;
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
}

/* Loading libfabric can take much of a second, so it is done before any flow has to wait for it. */
static void warm_up(mxlFabricsInstance fabrics, const struct transport *transport)
{
    const char *provider = transport->provider ? transport->provider : "";
    mxlFabricsInterfaceList *interfaces = NULL;
    static bool is_warm;

    /* tcp and shm have direct paths, which do not use libfabric. */
    if (is_warm || strcmp(provider, "tcp") == 0 || strcmp(provider, "shm") == 0)
        return;
    is_warm = true;
    if (mxlFabricsGetInterfaces(fabrics, NULL, &interfaces) == MXL_STATUS_OK)
        mxlFabricsFreeInterfaceList(interfaces);
}

struct service *service_start(json_t *settings, log_function *log)
{
    struct service *service = service_check(settings) ? calloc(1, sizeof *service) : NULL;

    if (!service)
        return NULL;
    weft_prompt_begin();
    allow_more_files();
    transport_prepare_to_send();
    service->loop.log = log;
    service->local_status = -1;
    handover_start(&service->handover, settings, log);
    service->workers = settings_workers(settings);
    service->loop.workers = workers_start(&service->workers, log);
    if (!service->loop.workers || !service_reload(service, settings)) {
        service_stop(service);
        return NULL;
    }
    service->is_realtime = workers_are_realtime(service->loop.workers);
    for (size_t i = 0; i < service->parts.serve_count; i++)
        warm_up(service->parts.serves[i].catalog->domain.fabrics,
                &service->parts.serves[i].catalog->transport);
    for (size_t i = 0; i < service->pulls.entries.count; i++) {
        const struct pull_entry *entry = service->pulls.entries.items[i];
        const struct transport transport = settings_transport(entry->settings.entry);
        warm_up(entry->destination->local.domain.fabrics, &transport);
    }
    return service;
}

/* Media goes on while the pullers find the successor at the port, and tell it their links. */
static void hand_over(struct service *service)
{
    const bool has_successor = handover_has_successor(&service->handover);

    http_close(service->parts.http);
    service->parts.http = NULL;
    handover_close(&service->handover);
    if (!has_successor || service->subscriptions.count == 0)
        return;
    service->loop.log("handing over to the process that waits for the port");
    for (const uint64_t end = clock_deadline(HANDOVER_NS); clock_now_ns() < end;)
        service_step(service);
}

static void take_over(struct service *service)
{
    json_t *settings = handover_poll(&service->handover);

    if (settings && service_reload(service, settings))
        service->loop.log("took over %s", service_url(service));
    else if (settings)
        handover_retry(&service->handover, service->loop.log);
    json_decref(settings);
}

void service_stop(struct service *service)
{
    hand_over(service);
    close_parts(service, &service->parts);
    pull_table_close(&service->pulls, &service->loop);
    workers_stop(service->loop.workers);
    if (service->local_status >= 0)
        close(service->local_status);
    json_decref(service->reload);
    weft_prompt_end();
    free(service);
}

const char *service_url(const struct service *service)
{
    return service->parts.http ? http_url(service->parts.http) : NULL;
}

static void do_tick(struct service *service)
{
    struct server_discovery *announcement = service->parts.announcement;
    const int caller = service->local_status >= 0 ? local_status_accept(service->local_status) : -1;

    if (caller >= 0)
        local_status_send(caller, report_status(service, LIMIT_AVAILABLE));
    if (announcement && discovery_update(announcement) && *discovery_trouble(announcement))
        service->loop.log("%s; trying on", discovery_trouble(announcement));
    routing_update(&service->parts.routing, service->loop.log);
    take_over(service);
}

static void update(struct service *service)
{
    struct control_loop *loop = &service->loop;
    const struct service_parts *parts = &service->parts;

    loop->now = clock_now_ns();
    meters_update(&service->meters, loop->now);
    loop->is_tick = loop->now >= service->tick_at;
    if (!loop->is_tick && !loop->run_again && (loop->wake_at == 0 || loop->now < loop->wake_at))
        return;
    loop->run_again = false;
    loop->wake_at = 0;
    loop->busy_since = 0;
    if (loop->is_tick)
        service->tick_at = loop->now + TICK_NS;

    for (size_t i = 0; i < parts->serve_count; i++)
        catalog_update(parts->serves[i].catalog, loop);
    subscriptions_update(&service->subscriptions, loop);
    nmos_update(parts->nmos);
    pull_table_update(&service->pulls, loop);
    destinations_update(loop);
    if (loop->is_tick)
        do_tick(service);
}

static void wait_for_events(const struct service *service)
{
    const uint64_t now = clock_now_ns();
    const uint64_t due =
        service->loop.wake_at ? MIN(service->loop.wake_at, service->tick_at) : service->tick_at;
    int timeout_ms = service->loop.run_again || now >= due ? 0 : (int)((due - now) / NS_PER_MS + 1);

    if (meters_are_running(&service->meters))
        timeout_ms = MIN(timeout_ms, (int)(METERS_EVERY_NS / NS_PER_MS));
    const int fd = service->parts.http ? http_prepare_wait(service->parts.http, &timeout_ms) : -1;

    struct curl_waitfd both[] = {{fd, CURL_WAIT_POLLIN, 0}, {demand_fd(), CURL_WAIT_POLLIN, 0}};

    if (service->pulls.transfers)
        curl.multi_poll(service->pulls.transfers, both, COUNT_OF(both), timeout_ms, NULL);
    else
        poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, timeout_ms);
}

void service_step(struct service *service)
{
    update(service);
    wait_for_events(service);
    demand_receive(&service->loop);
    if (service->pulls.transfers)
        pulls_receive(service->pulls.transfers, &service->loop);
    if (service->parts.http)
        http_run(service->parts.http);
}

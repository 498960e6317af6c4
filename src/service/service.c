#include "service/service.h"

#include <poll.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/resource.h>

#include "base/error.h"
#include "base/json_fields.h"
#include "flow/prompt.h"
#include "service/internal.h"
#include "service/settings.h"

enum {
    DEFAULT_THREADS_MAX = 4
};

static unsigned threads_wanted(const json_t *settings)
{
    cpu_set_t cores;

    if (count_in(settings, "threads"))
        return (unsigned)count_in(settings, "threads");
    if (sched_getaffinity(0, sizeof cores, &cores) != 0)
        return DEFAULT_THREADS_MAX;
    return (unsigned)MIN(CPU_COUNT(&cores), DEFAULT_THREADS_MAX);
}

static bool take_call(void *service, int fd)
{
    return subscriptions_take_call(&((struct service *)service)->subscriptions, fd);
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
    json_array_foreach (json_object_get(settings, "serve"), i, entry) {
        const struct transport transport = settings_transport(entry);
        struct catalog *catalog = catalog_open(text_of(entry, "domain"), &transport);
        if (!catalog)
            return false;
        parts->serves[parts->serve_count++] = (struct serve){json_incref(entry), catalog};
    }
    json_array_foreach (json_object_get(settings, "pull"), i, entry) {
        if (!(parts->pulls[i] = pull_open(entry, &service->transfers)))
            return false;
        parts->pull_count++;
    }
    return true;
}

static void close_parts(struct service *service, const struct service_parts *parts)
{
    http_close(parts->http);
    meters_clear(&service->meters);
    for (size_t i = 0; i < parts->pull_count; i++)
        pull_close(parts->pulls[i]);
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
    if (old->http && new->http && http_adopt(old->http, new->http))
        SWAP(old->http, new->http);
    for (size_t i = 0; i < new->serve_count; i++)
        for (size_t j = 0; j < old->serve_count; j++)
            if (json_equal(old->serves[j].entry, new->serves[i].entry))
                SWAP(old->serves[j], new->serves[i]);
    for (size_t i = 0; i < new->pull_count; i++) {
        for (size_t j = 0; j < old->pull_count; j++) {
            const bool has_run = old->pulls[j]->sent_at != 0;
            if (!has_run || !pull_is_like(old->pulls[j], new->pulls[i]))
                continue;
            pull_adopt(old->pulls[j], new->pulls[i]);
            SWAP(old->pulls[j], new->pulls[i]);
            break;
        }
    }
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
    for (size_t i = 0; i < parts->pull_count; i++) {
        const char *server = parts->pulls[i]->settings.url.server;
        if (flag_of(parts->pulls[i]->entry, "encrypt") && strncmp(server, "https:", 6) != 0)
            service->loop.log("warning: the secrets of links cross the API of %s without TLS, %s; "
                              "use https",
                              server, risk);
    }
}

static void announce(const struct service *service)
{
    for (size_t i = 0; i < service->parts.serve_count; i++) {
        const struct catalog *catalog = service->parts.serves[i].catalog;
        if (!catalog->has_scanned && service_url(service))
            service->loop.log("serving %s%s at %s", catalog->name,
                              catalog->domain.made ? ", a new and empty domain," : "",
                              service_url(service));
    }
}

bool service_reload(struct service *service, json_t *settings)
{
    struct service_parts parts = {0};
    char cause[1024];

    if (!service_check(settings))
        return false;
    if (!open_parts(service, &parts, settings)) {
        text_copy(cause, sizeof cause, weft_last_error());
        close_parts(service, &parts);
        return FAIL(false, "%s", cause);
    }
    if (threads_wanted(settings) != service->threads)
        service->loop.log("the number of threads stays %u until a restart", service->threads);
    keep_running(&service->parts, &parts);
    SWAP(service->parts, parts);
    close_parts(service, &parts);
    for (size_t i = 0; i < service->parts.pull_count; i++)
        puller_set_priority(&service->parts.pulls[i]->puller, (uint32_t)i);
    handover_take_settings(&service->handover, settings);
    announce(service);
    warn_of_exposed_secrets(service, settings);
    service->tick_at = 0;
    return true;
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
    handover_start(&service->handover, settings, log);
    service->threads = threads_wanted(settings);
    service->loop.workers = workers_start(service->threads);
    if (!service->loop.workers || !service_reload(service, settings)) {
        service_stop(service);
        return NULL;
    }
    for (size_t i = 0; i < service->parts.serve_count; i++)
        warm_up(service->parts.serves[i].catalog->domain.fabrics,
                &service->parts.serves[i].catalog->transport);
    for (size_t i = 0; i < service->parts.pull_count; i++)
        warm_up(puller_domain(&service->parts.pulls[i]->puller)->domain.fabrics,
                &service->parts.pulls[i]->puller.upstream.transport);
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
    workers_stop(service->loop.workers);
    if (service->transfers)
        curl.multi_cleanup(service->transfers);
    weft_prompt_end();
    free(service);
}

const char *service_url(const struct service *service)
{
    return service->parts.http ? http_url(service->parts.http) : NULL;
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
    for (size_t i = 0; i < parts->pull_count; i++)
        pull_update(parts->pulls[i], loop);
    destinations_update(loop);
    if (loop->is_tick)
        take_over(service);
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

    if (service->transfers)
        curl.multi_poll(service->transfers, &(struct curl_waitfd){fd, CURL_WAIT_POLLIN, 0}, fd >= 0,
                        timeout_ms, NULL);
    else
        poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, timeout_ms);
}

void service_step(struct service *service)
{
    update(service);
    wait_for_events(service);
    if (service->transfers)
        pulls_receive(service->transfers, &service->loop);
    if (service->parts.http)
        http_run(service->parts.http);
}

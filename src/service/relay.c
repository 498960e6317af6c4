/* Builds the service from its settings, rebuilds it from new ones, and runs its main thread. */
#include "service/relay.h"

#include <poll.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/resource.h>

#include "base/error.h"
#include "base/members.h"
#include "service/service.h"
#include "service/settings.h"

enum {
    USUAL_THREADS_MOST = 4
};

static unsigned threads_wanted(const json_t *settings)
{
    cpu_set_t cores;

    if (count_in(settings, "threads"))
        return (unsigned)count_in(settings, "threads");
    if (sched_getaffinity(0, sizeof cores, &cores) != 0)
        return USUAL_THREADS_MOST;
    return (unsigned)MIN(CPU_COUNT(&cores), USUAL_THREADS_MOST);
}

/* Opening a part disturbs none that runs, so that new settings can be tried whole. */
static bool open_parts(struct relay *relay, struct parts *parts, json_t *settings)
{
    json_t *entry;
    size_t i;

    if (settings_listen(settings) &&
        !(parts->http = http_open(settings, relay->parts.http, relay_routes, relay)))
        return false;
    json_array_foreach (json_object_get(settings, "serve"), i, entry) {
        if (!(parts->catalogs[i] = catalog_open(entry)))
            return false;
        parts->catalog_count++;
    }
    json_array_foreach (json_object_get(settings, "pull"), i, entry) {
        if (!(parts->pulls[i] = pull_open(entry, &relay->loop)))
            return false;
        parts->pull_count++;
    }
    return true;
}

static void close_parts(struct relay *relay, const struct parts *parts)
{
    http_close(parts->http);
    for (size_t i = 0; i < parts->pull_count; i++)
        pull_close(parts->pulls[i], &relay->loop);
    for (size_t i = 0; i < parts->catalog_count; i++) {
        subscriptions_forget(&relay->subscriptions, parts->catalogs[i]);
        catalog_close(parts->catalogs[i]);
    }
}

#define SWAP(a, b)                                                                                 \
    do {                                                                                           \
        __typeof__(a) swapped = (a);                                                               \
        (a) = (b);                                                                                 \
        (b) = swapped;                                                                             \
    } while (0)

/* Where a running part would do, it changes places with the new one, and media flows on. */
static void keep_running(struct relay *relay, struct parts *old, struct parts *new)
{
    if (old->http && new->http && http_adopt(old->http, new->http))
        SWAP(old->http, new->http);
    for (size_t i = 0; i < new->catalog_count; i++)
        for (size_t j = 0; j < old->catalog_count; j++)
            if (json_equal(old->catalogs[j]->entry, new->catalogs[i]->entry))
                SWAP(old->catalogs[j], new->catalogs[i]);
    for (size_t i = 0; i < new->pull_count; i++) {
        for (size_t j = 0; j < old->pull_count; j++) {
            const bool has_run = old->pulls[j]->called_at != 0;
            if (!has_run || !pull_is_like(old->pulls[j], new->pulls[i]))
                continue;
            pull_adopt(old->pulls[j], new->pulls[i], &relay->loop);
            SWAP(old->pulls[j], new->pulls[i]);
            break;
        }
    }
}

static void announce(const struct relay *relay)
{
    for (size_t i = 0; i < relay->parts.catalog_count; i++) {
        const struct catalog *catalog = relay->parts.catalogs[i];
        if (!catalog->has_scanned)
            relay->loop.say("serving %s%s at %s", catalog->name,
                            catalog->domain.made ? ", a new and empty domain," : "",
                            relay_url(relay));
    }
}

bool relay_reload(struct relay *relay, json_t *settings)
{
    struct parts parts = {0};
    char cause[1024];

    if (!relay_check(settings))
        return false;
    if (!open_parts(relay, &parts, settings)) {
        text_copy(cause, sizeof cause, weft_last_error());
        close_parts(relay, &parts);
        return FAIL(false, "%s", cause);
    }
    if (threads_wanted(settings) != relay->threads)
        relay->loop.say("the number of threads stays %u until a restart", relay->threads);
    keep_running(relay, &relay->parts, &parts);
    SWAP(relay->parts, parts);
    close_parts(relay, &parts);
    announce(relay);
    relay->tick_at = 0;
    return true;
}

/* Each flow and link takes several. */
static void allow_more_files(void)
{
    struct rlimit files;

    if (getrlimit(RLIMIT_NOFILE, &files) != 0)
        return;
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
}

/* Loading libfabric takes a good part of a second, which no flow should have to wait. */
static void warm_up(mxlFabricsInstance fabrics, const struct transport *transport)
{
    const char *provider = transport->provider ? transport->provider : "";
    mxlFabricsInterfaceList *interfaces = NULL;
    static bool is_warm;

    /* These two have paths that do without it. */
    if (is_warm || strcmp(provider, "tcp") == 0 || strcmp(provider, "shm") == 0)
        return;
    is_warm = true;
    if (mxlFabricsGetInterfaces(fabrics, NULL, &interfaces) == MXL_STATUS_OK)
        mxlFabricsFreeInterfaceList(interfaces);
}

struct relay *relay_start(json_t *settings, relay_say *say)
{
    struct relay *relay = relay_check(settings) ? calloc(1, sizeof *relay) : NULL;

    if (!relay)
        return NULL;
    allow_more_files();
    transport_prepare_to_send();
    relay->loop.say = say;
    relay->threads = threads_wanted(settings);
    relay->loop.workers = workers_start(relay->threads);
    if (!relay->loop.workers || !relay_reload(relay, settings)) {
        relay_stop(relay);
        return NULL;
    }
    for (size_t i = 0; i < relay->parts.catalog_count; i++)
        warm_up(relay->parts.catalogs[i]->domain.fabrics, &relay->parts.catalogs[i]->transport);
    for (size_t i = 0; i < relay->parts.pull_count; i++)
        warm_up(relay->parts.pulls[i]->site.domain.fabrics, &relay->parts.pulls[i]->site.transport);
    return relay;
}

void relay_stop(struct relay *relay)
{
    close_parts(relay, &relay->parts);
    workers_stop(relay->loop.workers);
    if (relay->loop.transfers)
        curl.multi_cleanup(relay->loop.transfers);
    free(relay);
}

const char *relay_url(const struct relay *relay)
{
    return relay->parts.http ? http_url(relay->parts.http) : NULL;
}

static void tend(struct relay *relay)
{
    struct loop *loop = &relay->loop;
    const struct parts *parts = &relay->parts;

    loop->now = clock_now_ns();
    loop->is_tick = loop->now >= relay->tick_at;
    if (!loop->is_tick && !loop->hurry)
        return;
    loop->hurry = false;
    loop->busy_since = 0;
    if (loop->is_tick)
        relay->tick_at = loop->now + TICK_NS;

    for (size_t i = 0; i < parts->catalog_count; i++)
        catalog_tend(parts->catalogs[i], loop);
    subscriptions_tend(&relay->subscriptions, loop);
    for (size_t i = 0; i < parts->pull_count; i++)
        pull_tend(parts->pulls[i], loop);
}

static void sleep_until_news(const struct relay *relay)
{
    const uint64_t now = clock_now_ns();
    int timeout_ms = relay->loop.hurry || now >= relay->tick_at
                         ? 0
                         : (int)((relay->tick_at - now) / NS_PER_MS + 1);
    const int fd = relay->parts.http ? http_prepare_wait(relay->parts.http, &timeout_ms) : -1;

    if (relay->loop.transfers)
        curl.multi_poll(relay->loop.transfers, &(struct curl_waitfd){fd, CURL_WAIT_POLLIN, 0},
                        fd >= 0, timeout_ms, NULL);
    else
        poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, timeout_ms);
}

void relay_step(struct relay *relay)
{
    tend(relay);
    sleep_until_news(relay);
    if (relay->loop.transfers)
        pulls_hear(&relay->loop);
    if (relay->parts.http)
        http_run(relay->parts.http);
}

/* Counts what a process holds of each NIC and of locked memory, and reports it to tests. */
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "standin/standin.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static uint64_t held[RESOURCE_COUNT][NICS_MOST];

static uint64_t total(enum resource resource)
{
    uint64_t sum = 0;

    for (unsigned nic = 0; nic < NICS_MOST; nic++)
        sum += held[resource][nic];
    return sum;
}

/* A rename replaces the file, so that a reader never finds half of it. */
static void publish(void)
{
    const char *folder = getenv("WEFT_STANDIN_USAGE");
    char draft[PATH_MAX], path[PATH_MAX];
    if (!folder)
        return;

    snprintf(draft, sizeof draft, "%s/.%d", folder, getpid());
    snprintf(path, sizeof path, "%s/%d.json", folder, getpid());
    FILE *file = fopen(draft, "we");
    if (!file)
        return; /* a test may remove the folder before its last endpoint has closed */
    fprintf(file,
            "{\"domains\": %" PRIu64 ", \"endpoints\": %" PRIu64 ", \"buffer_bytes\": %" PRIu64
            ", \"rma_bytes\": %" PRIu64 ", \"endpoints_by_nic\": [",
            total(RESOURCE_DOMAINS), total(RESOURCE_ENDPOINTS),
            total(RESOURCE_PINNED) + total(RESOURCE_BUFFERS), total(RESOURCE_RMA));
    for (unsigned nic = 0; nic < NICS_MOST; nic++)
        fprintf(file, "%s%" PRIu64, nic ? ", " : "", held[RESOURCE_ENDPOINTS][nic]);
    fputs("]}\n", file);
    fclose(file);
    rename(draft, path);
}

static bool fits(const struct settings *s, enum resource resource, uint64_t amount)
{
    if (resource == RESOURCE_DOMAINS)
        return !s->max_domains || held[resource][s->nic] + amount <= s->max_domains;
    if (resource == RESOURCE_ENDPOINTS)
        return !s->max_endpoints || held[resource][s->nic] + amount <= s->max_endpoints;
    return resource == RESOURCE_PINNED ||
           total(RESOURCE_BUFFERS) + total(RESOURCE_RMA) + amount <= s->memlock;
}

bool usage_take(const struct settings *settings, enum resource resource, uint64_t amount)
{
    pthread_mutex_lock(&lock);
    const bool granted = fits(settings, resource, amount);
    if (granted) {
        held[resource][settings->nic] += amount;
        publish();
    }
    pthread_mutex_unlock(&lock);
    return granted;
}

void usage_give_back(const struct settings *settings, enum resource resource, uint64_t amount)
{
    pthread_mutex_lock(&lock);
    held[resource][settings->nic] -= amount;
    publish();
    pthread_mutex_unlock(&lock);
}

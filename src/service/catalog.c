/* Keeps the offers in step with a domain's folder. */
#include "service/catalog.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/members.h"
#include "base/random.h"
#include "service/settings.h"

enum {
    /* Asking takes system calls, which an idle domain should not spend on every flow. */
    WRITERS_A_TICK = 2,
    /* With more flows than this, the idle ones rest between looks. */
    FLOWS_WITHOUT_REST = 100,
};

/* A folder's time moves in steps, so a second change soon after a scan may not show in it. */
#define FOLDER_TIME_STEP_NS (20 * NS_PER_MS)

struct catalog *catalog_open(json_t *entry)
{
    struct catalog *catalog = calloc(1, sizeof *catalog);

    if (!catalog)
        return FAIL(NULL, "no memory for a domain");
    catalog->entry = json_incref(entry);
    catalog->transport = settings_transport(entry);
    text_copy(catalog->given, sizeof catalog->given, text_of(entry, "domain"));
    path_trim(catalog->given);
    /* Six bytes, so that revisions of two runs differ and yet fit any JSON parser's numbers. */
    if (domain_open(&catalog->domain, text_of(entry, "domain"), true) &&
        domain_name(&catalog->domain, catalog->name) && random_fill(&catalog->revision, 6) &&
        domain_open_fabrics(&catalog->domain))
        return catalog;
    catalog_close(catalog);
    return NULL;
}

static void drop_offer(struct catalog *catalog, size_t place)
{
    offer_close(catalog->offers.items[place]);
    roster_drop(&catalog->offers, place);
    catalog->revision++;
}

void catalog_close(struct catalog *catalog)
{
    while (catalog->offers.count > 0)
        drop_offer(catalog, catalog->offers.count - 1);
    queues_stop(&catalog->queues);
    domain_close(&catalog->domain, !catalog->has_scanned);
    json_decref(catalog->entry);
    free(catalog);
}

bool catalog_is_called(const struct catalog *catalog, const char *name)
{
    return strcmp(name, catalog->name) == 0 || strcmp(name, catalog->given) == 0;
}

static void note_trouble(struct catalog *catalog, const struct loop *loop, const char *trouble)
{
    if (strcmp(trouble, catalog->trouble) == 0)
        return;
    if (*trouble)
        loop->say("%s: %s", catalog->name, trouble);
    /* The same flows mean more to a puller once they are known to be all. */
    catalog->revision++;
    text_printable(catalog->trouble, sizeof catalog->trouble, trouble);
}

static void rescan_soon(struct catalog *catalog, uint64_t delay_ns)
{
    const uint64_t at = clock_deadline(delay_ns);

    catalog->rescan_at = MIN(catalog->rescan_at, at);
}

/* False if there is no room for the flow. */
static bool meet(struct catalog *catalog, DIR *folder, const char *name)
{
    char id[FLOW_ID_SIZE], path[FLOW_ID_SIZE + 16];
    struct stat data = {0};

    if (!domain_entry_is_flow(name, id))
        return true;
    snprintf(path, sizeof path, "%s/data", name);
    fstatat(dirfd(folder), path, &data, 0);

    struct offer *offer = roster_find(&catalog->offers, id);
    if (!offer && catalog->offers.count < LIMIT_FLOWS)
        offer = roster_add(&catalog->offers, id, sizeof *offer);
    if (!offer)
        return false;

    /* A reader holds the file, so that a new one cannot have its inode. */
    const bool was_readable = offer->flow.reader, is_same = offer->inode == data.st_ino;
    offer->is_there = true;
    if (was_readable && is_same)
        return true;
    offer->is_there = offer_open(offer, &catalog->domain, catalog->has_scanned);
    offer->inode = data.st_ino;
    offer->rests_until = 0;
    if (offer->flow.reader || !is_same || offer->generation == 0)
        offer->generation = offer->revision = ++catalog->revision;
    if (!offer->flow.reader)
        rescan_soon(catalog, RETRY_NS);
    return true;
}

static void scan(struct catalog *catalog, const struct loop *loop)
{
    DIR *folder = opendir(catalog->domain.path);
    char trouble[sizeof catalog->trouble] = "";

    /* A process that is out of descriptors must not conclude that all flows have gone. */
    if (!folder && errno != ENOENT) {
        snprintf(trouble, sizeof trouble, "cannot list it: %m");
        note_trouble(catalog, loop, trouble);
        rescan_soon(catalog, RETRY_NS);
        return;
    }
    for (size_t i = 0; i < catalog->offers.count; i++)
        ((struct offer *)catalog->offers.items[i])->is_there = false;
    for (const struct dirent *entry; folder && (entry = readdir(folder));)
        if (!meet(catalog, folder, entry->d_name))
            snprintf(trouble, sizeof trouble, "only %d of its flows are on offer", LIMIT_FLOWS);
    for (size_t i = catalog->offers.count; i-- > 0;)
        if (!((struct offer *)catalog->offers.items[i])->is_there)
            drop_offer(catalog, i);

    note_trouble(catalog, loop, folder ? trouble : "its folder has gone");
    if (*trouble)
        rescan_soon(catalog, RETRY_NS);
    if (folder)
        closedir(folder);
    catalog->has_scanned = true;
}

void catalog_refresh(struct catalog *catalog, const struct loop *loop)
{
    struct stat folder = {0};

    stat(catalog->domain.path, &folder);
    const struct timespec changed = folder.st_ctim;
    const bool has_changed = changed.tv_sec != catalog->folder_changed.tv_sec ||
                             changed.tv_nsec != catalog->folder_changed.tv_nsec;
    if (!has_changed && clock_now_ns() < catalog->rescan_at)
        return;
    catalog->folder_changed = changed;
    catalog->rescan_at = has_changed ? clock_deadline(FOLDER_TIME_STEP_NS) : CLOCK_NEVER;
    scan(catalog, loop);
}

void catalog_tend(struct catalog *catalog, const struct loop *loop)
{
    catalog_refresh(catalog, loop);

    const size_t count = catalog->offers.count;
    const size_t first = count ? catalog->next_check % count : 0;
    for (size_t i = 0; i < count; i++) {
        struct offer *offer = catalog->offers.items[i];
        const bool checks_writer = loop->is_tick && (i + count - first) % count < WRITERS_A_TICK;
        if (loop->now < offer->rests_until && !checks_writer)
            continue;

        const enum offer_change change = offer_tend(offer, &catalog->domain, loop, checks_writer);
        const bool rests = count > FLOWS_WITHOUT_REST && offer->condition.state != STATE_LIVE;
        offer->rests_until = rests ? loop->now + REST_NS : 0;
        if (change != OFFER_SAME)
            offer->revision = ++catalog->revision;
        if (change == OFFER_NEW_LINEAGE)
            offer->generation = offer->revision;
    }
    catalog->next_check = first + (loop->is_tick ? WRITERS_A_TICK : 0);
}

json_t *catalog_listing(const struct catalog *catalog)
{
    json_t *flows = json_array();

    for (size_t i = 0; i < catalog->offers.count; i++)
        json_array_append_new(flows, offer_summary(catalog->offers.items[i]));
    return flows;
}

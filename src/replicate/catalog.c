#include "replicate/catalog.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/hash.h"
#include "base/random.h"
#include "base/text.h"

enum {
    /* Checking for a writer takes system calls, so each tick checks only this many flows. */
    WRITERS_A_TICK = 2,
    /* Likewise for reading a definition again, in case it was rewritten. */
    DEFINITIONS_A_TICK = 10,
    /* With more flows than this, the idle ones are checked only every IDLE_CHECK_NS. */
    FLOWS_CHECKED_EACH_TICK = 100,
    /* A domain with placeholders rests for this many times as long as its latest scan took. */
    REST_FACTOR = 4,
};

/* A folder's ctime is coarse, so it may not show a change that closely follows a scan. */
#define FOLDER_TIME_STEP_NS (20 * NS_PER_MS)

struct catalog *catalog_open(const char *path, const struct transport *transport)
{
    struct catalog *catalog = calloc(1, sizeof *catalog);

    if (!catalog)
        return FAIL(NULL, "no memory for a domain");
    catalog->transport = *transport;
    /* Six random bytes make two runs' revisions differ, and still fit exactly in a double. */
    if (domain_open(&catalog->domain, path, true) && domain_name(&catalog->domain, catalog->name) &&
        random_fill(&catalog->revision, 6) && domain_open_fabrics(&catalog->domain))
        return catalog;
    catalog_close(catalog);
    return NULL;
}

static void drop_flow(struct catalog *catalog, struct served_flow *served)
{
    served_flow_close(served);
    sorted_map_remove(&catalog->flows, served);
    catalog->revision++;
}

void catalog_close(struct catalog *catalog)
{
    while (catalog->flows.count > 0)
        drop_flow(catalog, catalog->flows.items[catalog->flows.count - 1]);
    ended_flows_free(&catalog->ended);
    task_stop(&catalog->queues.task);
    domain_close(&catalog->domain, !catalog->has_scanned);
    free(catalog);
}

static void note_trouble(struct catalog *catalog, const struct control_loop *loop,
                         const char *trouble)
{
    if (strcmp(trouble, catalog->trouble) == 0)
        return;
    if (*trouble)
        loop->log("%s: %s", catalog->name, trouble);
    /* A puller removes stale mirrors only after a complete listing, so it needs a new one. */
    catalog->revision++;
    text_printable(catalog->trouble, sizeof catalog->trouble, trouble);
}

static void rescan_soon(struct catalog *catalog, uint64_t delay_ns)
{
    const uint64_t at = clock_deadline(delay_ns);

    catalog->rescan_at = MIN(catalog->rescan_at, at);
}

/* Returns false if there is no room for the flow. */
static bool scan_entry(struct catalog *catalog, DIR *folder, const char *name)
{
    char id[FLOW_ID_SIZE], path[FLOW_ID_SIZE + 16];
    struct stat data = {0};

    if (!domain_entry_is_flow(name, id))
        return true;
    snprintf(path, sizeof path, "%s/data", name);
    fstatat(dirfd(folder), path, &data, 0);

    struct served_flow *served = sorted_map_find(&catalog->flows, id);
    if (!served &&
        catalog->flows.count < MIN(LIMIT_FLOWS + catalog->placeholders, (size_t)LIMIT_DOMAIN))
        served = sorted_map_add(&catalog->flows, id, sizeof *served);
    if (!served)
        return false;

    /* Our reader keeps the file open, so a new file cannot reuse its inode. */
    const bool was_readable = served->flow.reader, is_same = served->inode == data.st_ino;
    served->is_there = true;
    if (was_readable && is_same)
        return true;
    catalog->placeholders -= served->demand != WEFT_DEMAND_IGNORED;
    served->is_there = served_flow_open(served, &catalog->domain, catalog->has_scanned);
    catalog->placeholders += served->demand != WEFT_DEMAND_IGNORED;
    served->inode = data.st_ino;
    served->skip_until = 0;
    if (served->flow.reader || !is_same || served->generation == 0)
        served->generation = served->revision = ++catalog->revision;
    if (!served->flow.reader)
        rescan_soon(catalog, RETRY_NS);
    return true;
}

static void scan(struct catalog *catalog, const struct control_loop *loop)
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
    catalog->placeholders = 0;
    for (size_t i = 0; i < catalog->flows.count; i++) {
        struct served_flow *served = catalog->flows.items[i];
        served->is_there = false;
        catalog->placeholders += served->demand != WEFT_DEMAND_IGNORED;
    }
    for (const struct dirent *entry; folder && (entry = readdir(folder));)
        if (!scan_entry(catalog, folder, entry->d_name))
            snprintf(trouble, sizeof trouble, "only %zu of its flows are on offer",
                     catalog->flows.count);
    for (size_t i = catalog->flows.count; i-- > 0;) {
        struct served_flow *served = catalog->flows.items[i];
        if (!served->is_there && folder)
            ended_flows_add(&catalog->ended, served, loop);
        if (!served->is_there)
            drop_flow(catalog, served);
    }
    ended_flows_expire(&catalog->ended, &catalog->flows, loop->now);

    note_trouble(catalog, loop, folder ? trouble : "its folder has gone");
    if (*trouble)
        rescan_soon(catalog, RETRY_NS);
    if (folder)
        closedir(folder);
    catalog->has_scanned = true;
}

void catalog_refresh(struct catalog *catalog, const struct control_loop *loop)
{
    struct stat folder = {0};

    const uint64_t began = clock_now_ns();
    if (began < catalog->rests_until)
        return;
    stat(catalog->domain.path, &folder);
    const struct timespec changed = folder.st_ctim;
    const bool has_changed = changed.tv_sec != catalog->folder_changed.tv_sec ||
                             changed.tv_nsec != catalog->folder_changed.tv_nsec;
    if (!has_changed && clock_now_ns() < catalog->rescan_at)
        return;
    catalog->folder_changed = changed;
    catalog->rescan_at = has_changed ? clock_deadline(FOLDER_TIME_STEP_NS) : CLOCK_NEVER;
    scan(catalog, loop);
    if (catalog->placeholders > FLOWS_CHECKED_EACH_TICK)
        catalog->rests_until =
            clock_deadline(MIN(REST_FACTOR * (clock_now_ns() - began), RETRY_NS));
}

/*
 * Whether a flow is one of the `most` whose turn it is. Placeholders that nobody reads have turns
 * of their own, or thousands of them would keep the others waiting.
 */
static bool takes_turn(struct turns *turns, const struct served_flow *served, size_t most)
{
    const size_t queue = served->demand == WEFT_DEMAND_NONE;
    const size_t place = turns->seen[queue]++, count = MAX(turns->count[queue], 1);

    return (place + count - turns->ticks * most % count) % count < most;
}

static void end_turns(struct turns *turns)
{
    *turns = (struct turns){.count = {turns->seen[0], turns->seen[1]}, .ticks = turns->ticks + 1};
}

void catalog_update(struct catalog *catalog, const struct control_loop *loop)
{
    catalog_refresh(catalog, loop);
    if (loop->is_tick && ended_flows_expire(&catalog->ended, &catalog->flows, loop->now))
        catalog->revision++;

    const size_t count = catalog->flows.count;
    for (size_t i = 0; i < count; i++) {
        struct served_flow *served = catalog->flows.items[i];
        if (loop->is_tick && takes_turn(&catalog->rereads, served, DEFINITIONS_A_TICK) &&
            served_flow_reread(served))
            served->revision = ++catalog->revision;

        const bool checks_writer =
            loop->is_tick && takes_turn(&catalog->checks, served, WRITERS_A_TICK);
        if (loop->now < served->skip_until && !checks_writer)
            continue;

        const enum served_flow_change change =
            served_flow_update(served, &catalog->domain, loop, checks_writer);
        const bool skips =
            count > FLOWS_CHECKED_EACH_TICK && !state_has_media(served->status.state);
        served->skip_until = skips ? loop->now + IDLE_CHECK_NS : 0;
        if (change != SERVED_FLOW_SAME)
            served->revision = ++catalog->revision;
        if (change == SERVED_FLOW_NEW_PATH)
            served->generation = served->revision;
        if (change == SERVED_FLOW_DAMAGED) {
            loop->log("%s", served->status.reason);
            rescan_soon(catalog, RETRY_NS);
        }
    }
    if (loop->is_tick) {
        end_turns(&catalog->rereads);
        end_turns(&catalog->checks);
    }
}

bool catalog_list(const struct catalog *catalog, struct summary_list *listing)
{
    if (!LIST_RESERVE(*listing, catalog->flows.count + catalog->ended.count))
        return FAIL(false, "no memory to list the flows");
    for (listing->count = 0; listing->count < catalog->flows.count; listing->count++) {
        const struct served_flow *served = catalog->flows.items[listing->count];
        struct flow_summary *summary = &listing->items[listing->count];
        *summary = (struct flow_summary){.generation = served->generation,
                                         .rewrites = served->rewrites,
                                         .label = served->label,
                                         .group = served->group,
                                         .state = served->status.state,
                                         .reason = served->status.reason,
                                         .cause = served->status.cause,
                                         .is_mirror = served->via.count > 0};
        memcpy(summary->id, served->id, FLOW_ID_SIZE);
    }
    ended_flows_list(&catalog->ended, listing);
    return true;
}

uint64_t catalog_originals_revision(struct catalog *catalog)
{
    if (catalog->originals.checked_revision == catalog->revision)
        return catalog->originals.revision;

    uint64_t hash = hash_more(HASH_START, catalog->trouble, strlen(catalog->trouble));
    for (size_t i = 0; i < catalog->flows.count; i++) {
        const struct served_flow *served = catalog->flows.items[i];
        if (served->via.count == 0)
            hash = hash_more(hash, &served->revision, sizeof served->revision);
    }
    for (size_t i = 0; i < catalog->ended.count; i++) {
        const struct ended_flow *ended = catalog->ended.items[i];
        if (!ended->was_mirror)
            hash = hash_more(hash, &ended->since, sizeof ended->since);
    }
    if (hash != catalog->originals.hash)
        catalog->originals.revision = catalog->revision;
    catalog->originals.checked_revision = catalog->revision;
    catalog->originals.hash = hash;
    return catalog->originals.revision;
}

/*
 * Decides which pulls run. Whoever wants flows puts named entries of "pull" into this table.
 *
 *     the settings --+                      entries that differ          one pull for its "url",
 *     routes --------+--> entries --------> only in the flows that ----> or one for each server
 *                                           they choose form a group     that "discover" finds
 *
 * A pull takes all that the entries of its group choose. So a server is called once, and a flow
 * crosses once, however many entries ask for it. A change takes effect with the next update, and
 * disturbs no flow that is still chosen. Only the main thread may use a table.
 */
#pragma once

#include "service/pull.h"

/* Where several servers offer a flow, the order of origins, and then of names, ranks them. */
enum pull_origin {
    ORIGIN_SETTINGS, /* its mirrors stay when its last entry for a server goes */
    ORIGIN_ROUTES,
};

struct pull_entry {
    char key[LIMIT_NAME + 2]; /* a digit for the origin, and then the name */
    struct pull_settings settings;
    struct destination *destination;
    char *group;
    char notice[512]; /* which of its patterns match no flow, and what is offered; or "" */
};

/* A zeroed table is empty. */
struct pull_table {
    struct sorted_map entries;
    struct pull *pulls[LIMIT_PULLS], *ending[LIMIT_PULLS];
    size_t count, ending_count;
    struct sorted_map discoveries, leftovers;
    json_t *troubles; /* by group, why it lacks a pull */
    CURLM *transfers; /* NULL until there is a pull */
    uint64_t retry_at, notices_at;
    size_t unchecked; /* entries whose patterns are still to be set against the offers */
    bool is_stale, rereads, has_news;
};

/*
 * Tries the files and the domain of an entry that settings_check_pull() has accepted, and disturbs
 * nothing. Unless the entry is then put in a table, close it, even if this fails.
 */
bool pull_entry_open(struct pull_entry *entry, json_t *json);
void pull_entry_close(struct pull_entry *entry);

/* Moves an open entry into the table, in place of any of that name. It may run out of memory. */
bool pull_table_put(struct pull_table *table, enum pull_origin origin, const char *name,
                    struct pull_entry *entry);

/* Its mirrors go too, unless another entry chooses them. The name need not be in the table. */
void pull_table_remove(struct pull_table *table, enum pull_origin origin, const char *name);
void pull_table_remove_all(struct pull_table *table, enum pull_origin origin);

struct pull_entry *pull_table_find(const struct pull_table *table, enum pull_origin origin,
                                   const char *name);

/* Whether the settings pull into that domain, which then stays open at least until a reload. */
bool pull_table_keeps(const struct pull_table *table, const struct destination *destination);

/* Has the next update read each pull's token and certificates again. */
void pull_table_reread(struct pull_table *table);

/* Starts and ends pulls to suit the entries. An update does this too. */
void pull_table_apply(struct pull_table *table, struct control_loop *loop);
void pull_table_update(struct pull_table *table, struct control_loop *loop);

/* Why an entry lacks a pull that it should have, or cannot look for servers; or "". */
const char *pull_table_trouble(const struct pull_table *table, const struct pull_entry *entry);

/* Ends the subscriptions of the servers that answer quickly. The mirrors keep their files. */
void pull_table_close(struct pull_table *table, struct control_loop *loop);

static inline bool pull_entry_owns(const struct pull_entry *entry, const struct pull *pull)
{
    return !pull->is_self && strcmp(entry->group, pull->group) == 0;
}

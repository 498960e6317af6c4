/* One flow of a served domain: whether it is live, and how it is described to pullers. */
#pragma once

#include <sys/types.h>

#include "client/domain.h"
#include "replicate/history.h"
#include "replicate/messages.h"
#include "replicate/source_monitor.h"

struct served_flow {
    char id[FLOW_ID_SIZE];

    /* The catalog maintains these. */
    bool is_there; /* the latest scan found it */
    uint64_t skip_until;
    ino_t inode;         /* of its file `data` */
    uint64_t generation; /* the catalog's revision when the flow was made or its path changed */
    uint64_t revision;   /* the catalog's revision when the summary last changed */

    struct read_flow flow;  /* has no reader if the flow cannot be read */
    uint64_t appeared_at;   /* 0 if the flow was there before the server */
    uint64_t head, written; /* headIndex and lastWriteTime, as last seen */
    uint64_t moved_at;      /* when either of those last changed */
    uint64_t units;         /* grains or samples committed */
    uint64_t lost;          /* the sum over its feeds, which add to it */
    bool has_writer;
    enum weft_demand demand; /* as last seen. The reader of a placeholder has only its header */
    double lag_ms;
    char *definition;  /* the latest usable text of flow_def.json, while there is a reader */
    uint64_t rewrites; /* how often that has changed under the reader */
    char label[256], group[256]; /* the last that were known, even if the flow has failed */
    struct path_vector via;
    struct source_monitor monitor;
    struct oper_status status;
    struct history history;
};

/* Opens or reopens the flow. Returns false if it has gone. One that is unreadable is `failed`. */
bool served_flow_open(struct served_flow *served, const struct domain *domain, bool is_new);
void served_flow_close(struct served_flow *served);

enum served_flow_change {
    SERVED_FLOW_SAME,
    SERVED_FLOW_NEW_STATUS,
    SERVED_FLOW_NEW_PATH, /* its path vector changed, and perhaps its status too */
    SERVED_FLOW_DAMAGED,  /* a file was cut short, so it is closed, and has failed */
};

/* Reads the flow's head. With `checks_writer` it also asks whether the writer is still there, and
 * whether the files are whole. */
enum served_flow_change served_flow_update(struct served_flow *served, const struct domain *domain,
                                           const struct control_loop *loop, bool checks_writer);

/*
 * Takes up a rewritten definition, and returns whether there was one. A file that is half written,
 * or that gives another format than the flow has, is ignored.
 */
bool served_flow_reread(struct served_flow *served);

/* `hop` is the served domain's own. Returns false if the flow cannot be described just now. */
bool served_flow_describe(const struct served_flow *served, const struct hop *hop,
                          struct flow_description *description);

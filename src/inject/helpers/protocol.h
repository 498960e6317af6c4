/* What `weft` and the two libraries that it loads into other programs agree on. */
#ifndef WEFT_INJECT_HELPERS_PROTOCOL_H
#define WEFT_INJECT_HELPERS_PROTOCOL_H

/* The parts of one generation of an injection. The last two hold links into the first. */
#define GENERATION_FILES "lib"
#define GENERATION_OVERRIDE "override"
#define GENERATION_TRUSTED "trusted"

/* How an injection's links in the override directory begin. */
#define STORE_CURRENT ".weft/current"

/* Names a file of these settings, each ended by a NUL. An empty one is not set. */
#define AUDIT_VARIABLE "WEFT_INJECT_AUDIT"

enum audit_setting {
    AUDIT_STAGED,     /* a generation, to be seen as if it were the current one */
    AUDIT_CURRENT,    /* the path of the current one */
    AUDIT_OVERRIDE,   /* the override directory */
    AUDIT_TRUSTED,    /* the trusted directory */
    AUDIT_EVERYWHERE, /* if set, the stage goes ahead of every search path */
    AUDIT_WITNESS,    /* the file that WITNESS_NAME stands for */
    AUDIT_MARK,       /* a file to make when a process takes part */
    AUDIT_APPS,       /* from here on: if any, only processes that load one of these take part */
};

enum {
    AUDIT_SETTINGS_LIMIT = 1 << 18 /* bytes */
};

/* For LD_PRELOAD, which cannot hold a path with a space in it. */
#define PROBE_NAME "weft-inject-witness"

/*
 * Names a file in which each line is a chain of plugins, with tabs between. For each, the witness
 * prints lines of WITNESS_TAG, the chain's index, a word, and a path or message, with tabs between.
 */
#define PROBE_PLUGINS_VARIABLE "WEFT_INJECT_PLUGINS"
#define PROBE_TAG "weft-witness"
#define PROBE_LOADED "loaded"
#define PROBE_FAILED "failed"
#define PROBE_DONE "done"

/*
 * Names a directory. The witness joins the MPI job, and leaves a file there: a line with the size
 * of its world and its rank, and then its /proc/self/maps.
 */
#define PROBE_RANKS_VARIABLE "WEFT_INJECT_RANKS"
#define PROBE_WORLD_VARIABLE "WEFT_INJECT_WORLD" /* as in struct family */

#endif

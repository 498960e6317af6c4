/* The interface between `weft` and the two libraries that it loads into other programs. */
#pragma once

/* The subdirectories of a generation. The last two hold links into the first. */
#define GENERATION_FILES "lib"
#define GENERATION_OVERRIDE "override"
#define GENERATION_TRUSTED "trusted"

/* How an injection's links in the override directory begin. */
#define STORE_CURRENT ".weft/current"

/* This variable names a file of the settings below, each ended by a NUL. Empty means unset. */
#define AUDIT_VARIABLE "WEFT_INJECT_AUDIT"

enum audit_setting {
    AUDIT_STAGED,     /* a generation to show in place of the live one */
    AUDIT_CURRENT,    /* the path of the live one */
    AUDIT_OVERRIDE,   /* the override directory */
    AUDIT_TRUSTED,    /* the trusted directory */
    AUDIT_EVERYWHERE, /* if set, the staged files come before every search path */
    AUDIT_PROBE,      /* the file to load for PROBE_NAME */
    AUDIT_MARK,       /* a file to create when the module acts in a process */
    AUDIT_APPS,       /* the rest: if any, act only in processes that load one of these */
};

enum {
    AUDIT_SETTINGS_LIMIT = 1 << 18 /* bytes */
};

/* The probe's name in LD_PRELOAD, which cannot hold a path with a space. See AUDIT_PROBE. */
#define PROBE_NAME "weft-inject-witness"

/*
 * This variable names a file in which each line is a chain: a plugin's path, after those of the
 * plugins that open it, separated by tabs. For each chain the probe prints lines with four fields,
 * also separated by tabs: PROBE_TAG, the chain's index, one of the words below, and a path or
 * message.
 */
#define PROBE_PLUGINS_VARIABLE "WEFT_INJECT_PLUGINS"
#define PROBE_TAG "weft-witness"
#define PROBE_LOADED "loaded"
#define PROBE_FAILED "failed"
#define PROBE_DONE "done"

/*
 * This variable names a directory. The probe then joins the MPI job, and each rank writes a file
 * there: a line with the size of its world and its rank, followed by its /proc/self/maps.
 */
#define PROBE_RANKS_VARIABLE "WEFT_INJECT_RANKS"
#define PROBE_WORLD_VARIABLE "WEFT_INJECT_WORLD" /* as in struct family */

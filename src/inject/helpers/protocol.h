/* The interface between `weft` and the two libraries that it loads into other programs. */
#pragma once

/* The subdirectories of a generation. The last two hold links into the first. */
#define GENERATION_FILES "lib"
#define GENERATION_OVERRIDE "override"
#define GENERATION_TRUSTED "trusted"

/* How an injection's links in the override directory begin. */
#define STORE_CURRENT ".weft/current"

/*
 * The audit module's settings are the strings below, each ended by a NUL. Empty means unset. A copy
 * that is installed has them in place of AUDIT_PLACEHOLDER. Any other reads the file that
 * AUDIT_VARIABLE names.
 */
#define AUDIT_VARIABLE "WEFT_INJECT_AUDIT"
#define AUDIT_PLACEHOLDER "The settings of an installed copy go here."

enum audit_setting {
    AUDIT_STAGED,         /* a generation to show in place of the live one */
    AUDIT_CURRENT,        /* the path of the live one */
    AUDIT_OVERRIDE,       /* the override directory */
    AUDIT_TRUSTED,        /* the trusted directory */
    AUDIT_EVERYWHERE,     /* if set, the staged files come before every search path */
    AUDIT_PROBE,          /* the file to load for PROBE_NAME */
    AUDIT_MARKS,          /* a directory in which to record what the module has seen */
    AUDIT_PREFIX,         /* the environment, for AUDIT_LIBRARY */
    AUDIT_STACK_LAUNCHER, /* this program is replaced as it starts, */
    AUDIT_HOST_LAUNCHER,  /* by this one, */
    AUDIT_LAUNCHER_NAME,  /* which gets this as its argv[0] */
    AUDIT_ITEMS,          /* the rest: each starts with an enum audit_item */
};

/* If there is any AUDIT_APP, the module leaves a process alone until one of the first two occurs.
 */
enum audit_item {
    AUDIT_APP = 'a',     /* the process loads this file */
    AUDIT_LIBRARY = 'l', /* it looks for this SONAME in the environment */
    AUDIT_WATCHED = 'w', /* loading this file leaves a mark with its name */
};

/* The mark that is left when the module starts to act in a process. */
#define AUDIT_MARK_ACTIVE ".active"

enum {
    AUDIT_SETTINGS_LIMIT = 1 << 18, /* bytes */
    AUDIT_INSTALLED_LIMIT = 1 << 15,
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
 * there: a line with the size of its world and its rank, lines that start with one of the words
 * below and a tab, and its /proc/self/maps.
 */
#define PROBE_RANKS_VARIABLE "WEFT_INJECT_RANKS"
#define PROBE_WORLD_VARIABLE "WEFT_INJECT_WORLD"         /* as in struct family */
#define PROBE_MODULE_VARIABLE "WEFT_INJECT_MODULE"       /* a library to open, for its MPI */
#define PROBE_INHERITED_VARIABLE "WEFT_INJECT_INHERITED" /* LD_AUDIT as the launcher gave it */

#define PROBE_INHERITED "inherited" /* then that variable's value */
#define PROBE_OPENED "opened"       /* then a family's name, a tab, and a provider or transport */
#define PROBE_LIBFABRIC "libfabric"
#define PROBE_UCX "UCX"

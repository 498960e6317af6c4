/* What the user asked to inject. The manifest stores it, so that `check` can plan it again. */
#pragma once

#include "inject/common/arena.h"

/* The members are named after the options. The lists hold strings; other strings may be NULL. */
struct inject_request {
    struct list apps;      /* the stack's programs, or libraries that its programs open */
    struct list sources;   /* the host's libraries or prefixes, or NAME=LIBRARY */
    struct list host_path; /* more directories in which to find what the sources need */
    struct list from_host, from_stack;
    const char *into, *trusted; /* the override directory, and a trusted one of the loader */
    const char *loader;         /* for apps that are libraries, which name no loader */
    const char *root;           /* a container's image, which the apps and the loader are in */
    struct list library_path;   /* the LD_LIBRARY_PATH of that image */
    const char *env;            /* a stack that has no override directory, but is activated */
    bool apps_found;            /* none was named: `apps` is what was found in `env` */
    bool copy, shim;
};

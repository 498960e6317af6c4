/*
 * Switches an override directory from one generation of an injection to another, atomically.
 * common/store_paths.h shows the files.
 *
 * Every link leads through `current`, and the loader skips a link that dangles. So new links can be
 * added before the switch and old ones removed after it, and renaming `current` is the only change
 * that programs see.
 */
#pragma once

#include <stdint.h>

#include "inject/common/arena.h"

struct store {
    const char *into;      /* the override directory */
    struct list *findings; /* failures are added here */
    int lock;
    struct list made, linked; /* char: the journal's directories */
};

/* The number of the live generation, or 0. */
uint64_t store_live(const char *into);

/* Makes missing directories, takes the lock, and removes what an interrupted run left. */
bool store_open(struct store *store, const char *into, struct list *findings);

/* Makes a directory for links, and records it in the journal so that it is cleaned up later. */
bool store_add_folder(struct store *store, const char *folder);

/* Returns an empty directory that lasts until store_close, or NULL. */
const char *store_scratch(struct store *store);

/* Makes a generation live, with the links that its manifest lists. 0 removes the injection. */
bool store_switch(struct store *store, uint64_t number);

/* Removes all that the live generation and the one before it do not use, and unlocks. */
void store_close(struct store *store);

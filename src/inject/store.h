/*
 * Where an injection lives, and how it changes in one step.
 *
 *   INTO/libmpi.so.40 -> .weft/current/override/libmpi.so.40
 *   INTO/.weft/current -> 2
 *   INTO/.weft/2/            a generation: manifest.json, lib/, and links in override/, trusted/
 *   INTO/.weft/journal.json  the directories that Weft made, and those that it put links in
 *
 * Every link leads through `current`, and the loader passes over one that dangles. So links can be
 * added ahead and removed afterwards, and renaming `current` is the only step that programs see.
 */
#ifndef WEFT_INJECT_STORE_H
#define WEFT_INJECT_STORE_H

#include <stdint.h>

#include "inject/arena.h"

#define STORE_IN_THE_WAY_REMEDY "Move it away, or give --into a directory meant for overrides."

struct store {
    const char *into;
    struct list *findings; /* where failures go */
    int lock;
    struct list made, linked; /* char: the journal */
};

const char *store_folder(const char *into);
const char *store_current(const char *into);
const char *store_generation(const char *into, uint64_t number);
const char *store_file(const char *generation, const char *name);

/* The number of the live generation, or 0. */
uint64_t store_live(const char *into);

/* Whether `path` is one of the links of the injection in `into`. */
bool store_owns(const char *into, const char *path);

/* Whether `path`, with links resolved, is a file of any injection. */
bool store_holds(const char *path);

/* Makes what is missing, takes the lock, and clears away what an interrupted run left. */
bool store_open(struct store *store, const char *into, struct list *findings);

/* Makes a directory in which to put links, and has it tidied from now on. */
bool store_add_folder(struct store *store, const char *folder);

/* An empty directory that lasts until store_close, or NULL. */
const char *store_scratch(struct store *store);

/* Makes a generation the live one, with the links that its manifest lists. 0 for none. */
bool store_switch(struct store *store, uint64_t number);

/* Removes all that the live generation and the one before it do not use, and unlocks. */
void store_close(struct store *store);

/* Like mkdir, for all to read whatever the umask. Sets the last error. */
bool store_make_folder(const char *path);

/* Has a file or directory written to its disk. Sets the last error. */
bool store_sync(const char *path);

#endif

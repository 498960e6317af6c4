/*
 * The paths of an installed injection. `into` is always the override directory, INTO below.
 *
 *   INTO/libmpi.so.40 -> .weft/current/override/libmpi.so.40
 *   INTO/.weft/current -> 2
 *   INTO/.weft/2/            a generation: manifest.json, lib/, and links in override/, trusted/
 *   INTO/.weft/journal.json  the directories that Weft made, and those that it put links in
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

const char *store_folder(const char *into);                       /* INTO/.weft */
const char *store_current(const char *into);                      /* INTO/.weft/current */
const char *store_generation(const char *into, uint64_t number);  /* INTO/.weft/NUMBER */
const char *store_file(const char *generation, const char *name); /* GENERATION/lib/NAME */

/* What a link of the injection at `path` points to. Outside `into`, it leads through trusted/. */
const char *store_link_target(const char *into, const char *path);

/* Whether `path` is one of the links of the injection in `into`. */
bool store_owns(const char *into, const char *path);

/* Whether `path`, whose links are resolved, is a file of any injection. */
bool store_contains(const char *path);

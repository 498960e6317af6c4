/*
 * The replication service: it offers domains, mirrors those of other hosts, or both, as its
 * settings say. Those are the JSON of a configuration file. Use it from the main thread only.
 */
#ifndef WEFT_SERVICE_RELAY_H
#define WEFT_SERVICE_RELAY_H

#include <jansson.h>
#include <stdbool.h>

#include "base/util.h"

struct relay;

/* Writes one line of the service's log. */
typedef void relay_say(const char *format, ...) PRINTF_LIKE(1, 2);

/* Whether settings make sense, leaving aside the files that they name. */
bool relay_check(json_t *settings);

/* NULL, with the last error. It raises the limit on open files as far as it may. */
struct relay *relay_start(json_t *settings, relay_say *say);

/* Moves to new settings, and rereads the files that they name. If it fails, nothing changes. */
bool relay_reload(struct relay *relay, json_t *settings);

/* Where it listens, or NULL. */
const char *relay_url(const struct relay *relay);

/* Does what there is to do, after sleeping for at most a tick, or until a signal. */
void relay_step(struct relay *relay);

/* Mirrors keep their files. */
void relay_stop(struct relay *relay);

/* Asking a running service. `entry` is like one of "pull", with no "domain". */
bool relay_check_address(json_t *entry);
json_t *relay_ask_status(json_t *entry);

#endif

/*
 * The service behind `weft serve` and `weft pull`. It serves local domains, mirrors those of other
 * hosts, or does both, as its settings say. The settings are the JSON of a configuration file. Call
 * these functions from the main thread only.
 */
#pragma once

#include <jansson.h>
#include <stdbool.h>

#include "replicate/loop.h"

struct service;

/* Checks the settings, but not the files that they name. */
bool service_check(json_t *settings);

/* Logs what checked settings allow, but the user may not mean. */
void service_warn(const json_t *settings, log_function *log);

/* Also raises the soft limit on open files. Failure gives NULL and the last error. */
struct service *service_start(json_t *settings, log_function *log);

/* Applies new settings, and rereads the files that they name. If it fails, nothing changes. */
bool service_reload(struct service *service, json_t *settings);

/* Records for the status how a reload went. `error` is NULL if it succeeded. */
void service_note_reload(struct service *service, const char *error);

/* Returns the URL that the service listens at, or NULL. */
const char *service_url(const struct service *service);

/* Runs the main loop once. It sleeps for at most a tick, and a signal ends the sleep. */
void service_step(struct service *service);

/* The mirrors keep their files. */
void service_stop(struct service *service);

/*
 * For `weft status` and `weft route`. `entry` names a running service, as an entry of "pull" does.
 * `is_there` is set to false if nothing answers at its address.
 */
bool service_check_url(json_t *entry);
json_t *service_fetch_status(json_t *entry, bool *is_there);

/* Returns the answer, or NULL with a last error. `body` may be NULL. */
json_t *service_ask(json_t *entry, const char *method, const char *path, json_t *body);

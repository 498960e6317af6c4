/*
 * Routes are the entries of "pull" that are given through the API. This checks them against the
 * settings, stores them, and puts them in the table of pulls.
 */
#pragma once

#include "service/http.h"
#include "service/pull_table.h"
#include "service/route_file.h"

struct routing {
    struct pull_table *table;
    json_t *settings;
    json_t *routes;   /* by name, as they were given */
    json_t *refusals; /* by name, why a stored route does not suit today's settings */
    struct route_file file;
};

/*
 * Reads the stored routes, and disturbs nothing. Without any, it takes those of `earlier`, which
 * may be zeroed. Call routing_close() even if it fails.
 */
bool routing_open(struct routing *routing, json_t *settings, const struct routing *earlier);
void routing_close(struct routing *routing);

/* Makes its routes the only ones in the table. */
void routing_start(struct routing *routing, struct pull_table *table, log_function *log);

/* Call this each tick. It follows what another process stores. */
void routing_update(struct routing *routing, log_function *log);

/*
 * Completes an entry that comes from outside, by the rules for routes: its domain and its files
 * must be ones that the settings name, and an empty list chooses nothing. The result is for
 * pull_entry_open(). Otherwise it is NULL, with a last error and an HTTP status in `refusal`.
 */
json_t *routing_complete(const json_t *settings, json_t *route, unsigned *refusal);

/* Otherwise it sets the last error. */
bool routing_name_is_valid(const char *name);

/* The handlers of /v1/routes, whose context is the service. */
struct http_reply routing_list(void *context, const struct http_request *request);
struct http_reply routing_get(void *context, const struct http_request *request);
struct http_reply routing_put(void *context, const struct http_request *request);
struct http_reply routing_delete(void *context, const struct http_request *request);

/*
 * Builds the JSON of GET /v1/status and GET /v1/meters. docs/replicating.md explains each member.
 */
#pragma once

#include "service/internal.h"

json_t *report_status(const struct service *service, size_t most_available);

/* These append one puller to the array "sources" of a status, and all mirrors to "flows". */
void report_puller(const struct puller *puller, json_t *status);
void report_mirrors(json_t *status, size_t most_available);

/* Returns {"rate": [...], "lag_ms": [...], "lost": [...]}, with the oldest second first. */
json_t *report_history(const struct history *history);

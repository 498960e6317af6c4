/*
 * Builds the JSON of GET /v1/status and GET /v1/meters. docs/replicating.md explains each member.
 */
#pragma once

#include "service/internal.h"

json_t *report_status(const struct service *service);

/* Appends one puller to the arrays "sources" and "flows" of a status. */
void report_puller(struct puller *puller, json_t *status);

/* Returns {"rate": [...], "lag_ms": [...], "lost": [...]}, with the oldest second first. */
json_t *report_history(const struct history *history);

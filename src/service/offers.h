/* What the servers of a table of pulls offer, set against what its entries choose. */
#pragma once

#include "service/pull_table.h"

/*
 * Sets the notice of an entry if it has a pattern which matches nothing, and logs new ones. It goes
 * through as many of the table's `unchecked` entries as it can in a few milliseconds.
 */
void offers_check_patterns(struct pull_table *table, const struct control_loop *loop);

/* How an entry fares: {"state", "reason", "notice", "flows"}. */
json_t *offers_report_entry(const struct pull_table *table, const struct pull_entry *entry);

/* Adds "destinations", "notices" and "discovery" to a status. */
void offers_report_status(const struct pull_table *table, json_t *status);

/* The body of GET /v1/offers. */
json_t *offers_report(const struct pull_table *table);

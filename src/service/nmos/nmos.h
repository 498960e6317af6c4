/*
 * Turns the connections of local NMOS Receivers into demand for flows, each in the domain that its
 * Receiver reads. Only the main thread may call these.
 */
#pragma once

#include <jansson.h>

#include "replicate/loop.h"

struct nmos;

/* Checks the settings whose keys start with "nmos_", once their types have been checked. */
bool nmos_check(const json_t *settings);

/* With a registry, makes "on_demand" the default of each entry of "pull". */
void nmos_imply(json_t *settings);

/*
 * For settings that have "nmos_registry". It takes over the connections that `earlier` knows, if
 * that is not NULL, and does not disturb it. Failure gives NULL and the last error.
 */
struct nmos *nmos_open(const json_t *settings, const struct nmos *earlier,
                       struct control_loop *loop);

/* These three take NULL. */
void nmos_close(struct nmos *nmos);

/* Call this each round, before the pullers are updated. */
void nmos_update(struct nmos *nmos);

/* Adds the member "nmos" to a status. */
void nmos_report(const struct nmos *nmos, json_t *status);

/*
 * Demand for mirrors that are pulled on demand. Readers show it by having the flow open. Anything
 * else declares it, as for a Receiver that an NMOS controller has connected. Only the main thread
 * may use these.
 */
#pragma once

#include "replicate/loop.h"

/*
 * Has the flow cross as if it had a reader. `domain` is a local domain's absolute path, as in
 * `struct mirror_domain`, and `id` is in lower case. Neither need be known yet, and a declaration
 * outlasts reloads. Declarations are counted, so withdraw each once. The linger follows the last.
 */
bool demand_declare(const char *domain, const char *id, struct control_loop *loop);
void demand_withdraw(const char *domain, const char *id, struct control_loop *loop);

bool demand_is_declared(const char *domain, const char *id);

/* Becomes readable when somebody opens a placeholder. It is -1 while there is none. */
int demand_fd(void);

/* Call this after each wait. It asks for a round if there is new demand. */
void demand_receive(struct control_loop *loop);

/* ---- For the mirrored flow ---- */

struct mirrored_flow;

/* Works out whether a placeholder is wanted. It does nothing while the flow has a maker. */
void demand_update(struct mirrored_flow *flow, struct control_loop *loop);

/* Call this when the flow's writer is released. */
void demand_forget(struct mirrored_flow *flow);

/*
 * Emulates writes with remote data on a provider that lacks them. The initiator's shim makes a
 * plain write and waits for its delivery. It then sends a notice, a message on a reserved tag,
 * which the target's shim turns into the completion. docs/shim.md has the details.
 */
#pragma once

#include <rdma/fabric.h>

/* Takes over the domains that will be opened on this fabric. On failure, closes it. */
int emulate_fabric(struct fid_fabric *fabric);

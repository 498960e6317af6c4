/*
 * Writes with remote data, on a provider that lacks them: a write that completes on delivery, then
 * a notice on a reserved tag, which the target's shim turns into the completion. See docs/shim.md.
 */
#ifndef WEFT_SHIM_EMULATE_H
#define WEFT_SHIM_EMULATE_H

#include <rdma/fabric.h>

/* Takes over the domains that will be opened on this fabric. On failure, closes it. */
int emulate_fabric(struct fid_fabric *fabric);

#endif

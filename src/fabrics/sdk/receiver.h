/* The target's half of the MXL SDK's protocol. It checks all that a peer has written. */
#pragma once

#include "fabrics/inbox.h"
#include "fabrics/info.h"
#include "fabrics/report.h"
#include "link/ofi/channel.h"

struct sdk_receiver;

/*
 * Fills in the regions of `info`, and on a connectionless provider its address. `config` is as for
 * a landing. Returns NULL with a last error.
 */
struct sdk_receiver *sdk_receiver_open(const struct ofi_channel_config *config, struct inbox *inbox,
                                       struct report *report, struct mxlFabricsTargetInfo_t *info);

/* All these take NULL. */
void sdk_receiver_close(struct sdk_receiver *receiver);
void sdk_receiver_take_request(struct sdk_receiver *receiver, struct ofi_request *request,
                               uint64_t now);
bool sdk_receiver_next(struct sdk_receiver *receiver, bool sweep, uint64_t now,
                       struct arrival *arrival);
uint64_t sdk_receiver_deadline(struct sdk_receiver *receiver, uint64_t now);

/* Closes the regions while a peer on Weft's protocol has the flow, and opens them again. */
void sdk_receiver_shut(struct sdk_receiver *receiver);
void sdk_receiver_reopen(struct sdk_receiver *receiver);

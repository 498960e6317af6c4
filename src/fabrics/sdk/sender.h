/*
 * Connects to one target that speaks the MXL SDK's protocol, and sends to it. It takes the place of
 * a dialer, which needs Weft's handshake.
 */
#pragma once

#include "fabrics/info.h"
#include "fabrics/outbox.h"
#include "link/dialer.h"

struct sdk_sender;

/*
 * It uses the provider, sources, message size, resources and context of `config`. It calls the
 * hooks `up`, with no link, and `down`. All these must outlive it. Returns NULL with a last error.
 */
struct sdk_sender *sdk_sender_open(const struct dialer_config *config,
                                   const struct mxlFabricsTargetInfo_t *info,
                                   struct outbox *outbox);
void sdk_sender_close(struct sdk_sender *sender); /* takes NULL */

/* These are like the dialer's. A step also sends what it can. */
void sdk_sender_step(struct sdk_sender *sender, uint64_t now, bool sweep);
uint64_t sdk_sender_deadline(struct sdk_sender *sender, uint64_t now);
bool sdk_sender_busy(const struct sdk_sender *sender);
uint64_t sdk_sender_progress(const struct sdk_sender *sender);

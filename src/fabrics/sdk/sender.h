/* The initiator's half of the MXL SDK's protocol, for one target: connecting, and sending. */
#ifndef WEFT_FABRICS_SDK_SENDER_H
#define WEFT_FABRICS_SDK_SENDER_H

#include "fabrics/info.h"
#include "fabrics/outbox.h"
#include "link/dialer.h"

struct sdk_sender;

/*
 * Of `config` it uses the provider, node, sources, providers, poller and context, and the hooks
 * `up`, with no link, and `down`. All must outlive it. Returns NULL with a last error.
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

#endif

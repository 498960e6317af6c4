/*
 * The part of a receiver that decides what its link is to carry. It tells the selector what the
 * link brings, and asks the initiator for media, for a share of it, or to stand by. A receiver with
 * no selector asks for all the media, once.
 */
#pragma once

#include "fabrics/weft/messages.h"
#include "fabrics/weft/receiver.h"

static inline bool receiver_has_epochs(const struct receiver *receiver)
{
    return receiver->link->version >= PROTOCOL_WITH_EPOCHS;
}

void receiver_reply(const struct receiver *receiver, const struct reply *reply);
void receiver_ask_for_media(struct receiver *receiver);

/* Notes media that the link has brought, good or not. */
static inline void receiver_carry(struct receiver *receiver, struct weft_slot_key key)
{
    if (receiver->path)
        receiver->path->carried = key;
}

/* As selector_hear() and selector_admits(). */
void receiver_hear(struct receiver *receiver, struct weft_slot_key key, bool is_complete);
bool receiver_admits(const struct receiver *receiver, uint64_t epoch);

/* Tells the initiator what the selector wants of this path. Another path may have changed that. */
void receiver_obey_selector(struct receiver *receiver);

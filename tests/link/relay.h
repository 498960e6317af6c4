/*
 * A relay on loopback between an initiator and a target. It keeps a capture of all that it passes
 * on, and can tamper with it. There is one in a test, and it lasts until the program ends.
 */
#pragma once

#include "fabrics/fixture.h"

enum relay_leg {
    CONTROL_TO_TARGET,
    CONTROL_TO_INITIATOR,
    STREAM_TO_TARGET,
    STREAM_TO_INITIATOR,
};

enum relay_fault {
    RELAY_CHANGE = 1, /* flips the lowest bit of a byte */
    RELAY_INSERT,     /* sends a byte twice */
    RELAY_REMOVE,     /* leaves a byte out */
    RELAY_REPLAY,     /* sends all of one read twice, which is whole records if they are small */
};

/* Edits the target's info to lead through the relay. */
void relay_start(struct side *target);

/* Strikes once, at that byte of the next read on a leg, or at its last byte if it is shorter. */
void relay_tamper(enum relay_leg leg, enum relay_fault fault, size_t at);
bool relay_has_tampered(void);

bool relay_saw(const void *bytes, size_t size);
size_t relay_captured(void);
unsigned relay_control_connections(void);

/* Plays JSON lines, or a test pattern, into an event flow in real time. */
#pragma once

#include "playout/input.h"
#include "playout/player.h"

/* Reads a file to its end and goes back, so that a bad line is refused before any is played. */
bool event_lines_check(struct media_input *input);

/*
 * Plays the lines of `input`, or with NULL a count at the flow's rate. Entries never go faster than
 * that rate, for which the ring is sized. The options and totals count entries.
 */
bool play_events(const struct written_flow *flow, struct media_input *input, bool loop,
                 const struct play_options *options, struct play_totals *totals);

/*
 * Parses the values of the media commands' flags. If the text is wrong, each function prints why
 * and returns false.
 */
#pragma once

#include <mxl/rational.h>
#include <stdbool.h>
#include <stdint.h>

/* "1920x1080" */
bool cli_size(const char *text, uint32_t *width, uint32_t *height);

/* "50", "30000/1001", "12.5", or a rate of the NTSC family by its short name, such as "29.97". */
bool cli_rate(const char *text, mxlRational *rate);

/* "2" or "0.25" */
bool cli_seconds(const char *flag, const char *text, uint64_t *ns);

/* A UUID, in either case. */
bool cli_flow_id(const char *text);

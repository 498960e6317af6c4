/* Target info is what an initiator needs to reach a target. These pass it around as text. */
#pragma once

#include <mxl/fabrics.h>

enum {
    TARGET_INFO_LIMIT = 1 << 20
};

/* Reads target info given as base64 or as JSON, or as "@FILE" with either in it. */
bool target_info_load(const char *argument, mxlFabricsTargetInfo *info);

/* The first returns JSON, and the second turns that into base64. The caller frees both. */
char *target_info_text(mxlFabricsTargetInfo info);
char *target_info_encode(const char *text);

/* Writes a file that only its owner can read, and replaces any old one atomically. */
bool target_info_save(const char *path, const char *text);

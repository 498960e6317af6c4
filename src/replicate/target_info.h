/* How target info travels as text. */
#ifndef WEFT_REPLICATE_TARGET_INFO_H
#define WEFT_REPLICATE_TARGET_INFO_H

#include <mxl/fabrics.h>

enum {
    TARGET_INFO_LIMIT = 1 << 20
};

/* Reads target info given as base64 or as JSON, or as "@FILE" with either in it. */
bool target_info_load(const char *argument, mxlFabricsTargetInfo *info);

/* The caller frees both: the JSON, and that as base64. */
char *target_info_text(mxlFabricsTargetInfo info);
char *target_info_encode(const char *text);

/* Writes a file that only its owner can read, and that others see whole or not at all. */
bool target_info_save(const char *path, const char *text);

#endif

/* What a flow looks or sounds like just now. */
#ifndef WEFT_SERVICE_PREVIEW_H
#define WEFT_SERVICE_PREVIEW_H

#include <jansson.h>
#include <mxl/flow.h>

/* A small JPEG of the newest whole and good grain, for the caller to free; or NULL, and why. */
void *preview_thumbnail(mxlInstance domain, const char *id, size_t *size);

/* Each channel's peak over the last 100 ms, in dBFS from -120 up. NULL if it is not audio. */
json_t *preview_peaks(mxlInstance domain, const char *id);

#endif

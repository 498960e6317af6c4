/* The thumbnails and audio meters of the status page. */
#pragma once

#include <jansson.h>
#include <mxl/flow.h>

/* Returns a small JPEG of the newest complete grain, to be freed; or NULL and the last error. */
void *preview_thumbnail(mxlInstance domain, const char *id, size_t *size);

/* Returns each channel's peak in the last 100 ms, in dBFS from -120 up; NULL if it has no meters.
 */
json_t *preview_peaks(mxlInstance domain, const char *id);

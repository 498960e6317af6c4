/* The thumbnails and the latest events that the status page shows. */
#pragma once

#include <jansson.h>
#include <mxl/flow.h>

/* Returns a small JPEG of the newest complete grain, to be freed; or NULL and the last error. */
void *preview_thumbnail(mxlInstance domain, const char *id, size_t *size);

/* Returns the newest entries, oldest first, with the start of each payload; or NULL likewise. */
json_t *preview_events(mxlInstance domain, const char *id);

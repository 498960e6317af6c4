/* The thumbnails of the status page. */
#pragma once

#include <mxl/flow.h>

/* Returns a small JPEG of the newest complete grain, to be freed; or NULL and the last error. */
void *preview_thumbnail(mxlInstance domain, const char *id, size_t *size);

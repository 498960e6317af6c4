/* Turns failures into a status and a last error. */
#pragma once

#include <mxl/mxl.h>

#include "base/error.h"

/* The status for errno, with "cannot ACTION PATH: cause". A limit that was hit is named. */
mxlStatus status_of_errno(const char *action, const char *path);

/* The status for errno alone, when the last error is set already. */
mxlStatus status_for_errno(void);

#define FAIL_NULL(name) FAIL(MXL_ERR_INVALID_ARG, "%s is NULL", name)
#define FAIL_NO_MEMORY() FAIL(MXL_ERR_UNKNOWN, "out of memory")

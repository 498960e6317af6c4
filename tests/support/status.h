/* Assertions on the status of an MXL call, which say why it failed. */
#pragma once

#include <mxl/mxl.h>
#include <weft/diagnostics.h>

#include "support/test.h"

#define assert_status(call, wanted)                                                                \
    do {                                                                                           \
        const mxlStatus status_ = (call);                                                          \
        if (status_ != (wanted))                                                                   \
            fail_msg("%s gave %d, not %s: %s", #call, status_, #wanted, weft_last_error());        \
    } while (0)

#define assert_ok(call) assert_status(call, MXL_STATUS_OK)

/* Puts the stand-in under a C test. use.sh does the same for shell tests. */
#pragma once

/*
 * Sets WEFT_STANDIN and WEFT_STANDIN_FAULTS, for domains opened from now on. The first call must
 * come before ofi_library(): it puts the stand-in in front of the libfabric under test.
 */
void standin_use(const char *profile, const char *faults);

/* Rates, as exact fractions. */
#ifndef MXL_RATIONAL_H
#define MXL_RATIONAL_H

#include <stdint.h>

/* Returned in place of an index or a time when there is none. No grain or sample has it. */
#define MXL_UNDEFINED_INDEX UINT64_MAX

/* Grains or samples a second: 29.97 Hz is {30000, 1001}. In a valid rate both are above zero. */
typedef struct mxlRational_t {
    int64_t numerator;
    int64_t denominator;
} mxlRational;

#endif

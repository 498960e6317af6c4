/* Rates, as exact fractions. */
#ifndef MXL_RATIONAL_H
#define MXL_RATIONAL_H

#include <stdint.h>

/* Stands for "no answer" where an index or a time is due. No grain or sample has this index. */
#define MXL_UNDEFINED_INDEX UINT64_MAX

/* Grains or samples a second: 29.97 Hz is {30000, 1001}. In a valid rate both are above zero. */
typedef struct mxlRational_t {
    int64_t numerator;
    int64_t denominator;
} mxlRational;

#endif

/* Reads the monotonic clock, which all deadlines use. Media time is TAI, from mxl/time.h. */
#pragma once

#include <stdint.h>
#include <time.h>

#define NS_PER_US UINT64_C(1000)
#define NS_PER_MS UINT64_C(1000000)
#define NS_PER_S UINT64_C(1000000000)
#define CLOCK_NEVER UINT64_MAX

static inline uint64_t clock_read_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * NS_PER_S + (uint64_t)now.tv_nsec;
}

static inline uint64_t clock_now_ns(void)
{
    return clock_read_ns(CLOCK_MONOTONIC);
}

/* The time `timeout_ns` from now, or CLOCK_NEVER if that is too far to count. */
static inline uint64_t clock_deadline(uint64_t timeout_ns)
{
    uint64_t deadline;
    return __builtin_add_overflow(clock_now_ns(), timeout_ns, &deadline) ? CLOCK_NEVER : deadline;
}

static inline struct timespec clock_timespec(uint64_t ns)
{
    return (struct timespec){.tv_sec = (time_t)(ns / NS_PER_S), .tv_nsec = (long)(ns % NS_PER_S)};
}

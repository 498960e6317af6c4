/*
 * Records a program's calls of libfabric for `weft why`, if WEFT_SHIM_CAPTURE is set. Each process
 * appends to a file of its own, whose name is that variable's value followed by HOST.PID.
 *
 * A record is lines of NAME=VALUE. It starts with `call`, and ends with `status`, which is 0 or an
 * error number. A call that may never return is also recorded before it is made, without a status.
 * probe/why/record.c reads the records back. All of this is thread-safe.
 */
#pragma once

#include "diagnose/hints/hints.h"

struct capture_step {
    const char *call;
    const char *provider, *domain;      /* of the object, if the call has one */
    const struct getinfo_call *getinfo; /* the arguments, for fi_getinfo */
    const struct fi_info *offers;       /* and its result */
};

bool capture_is_on(void);

/* This and capture_end() do nothing while capturing is off. */
void capture_begin(const struct capture_step *step);

/*
 * Records the result, with libfabric's latest warnings, and returns `status`. If WEFT_SHIM_HOLD
 * names a socket, this waits until `weft why` has saved a report that covers the call, because the
 * program may abort next, and the launcher would then kill `weft why` too.
 */
int capture_end(const struct capture_step *step, int status);

/* Forgets this thread's warnings, before a call that is not worth a capture_begin(). */
void capture_forget_warnings(void);

/* watch.c: has the calls that set up this fabric's domains and endpoints recorded. */
void watch_fabric(struct fid_fabric *fabric, const char *provider);

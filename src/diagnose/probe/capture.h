/* Captures the hints that a program passes to fi_getinfo, for `weft why -- COMMAND`. */
#pragma once

#include "diagnose/hints/hints.h"

enum {
    CAPTURE_LIMIT = 32
};

struct getinfo_capture {
    char library[4096], filter[256]; /* the program's libfabric, and its FI_PROVIDER */
    size_t count;
    bool overflowed; /* there were more calls than these */
    struct {
        struct hints hints;
        int error;
    } calls[CAPTURE_LIMIT];
};

/*
 * Runs a command to its end, and returns its distinct calls of fi_getinfo: those that failed or, if
 * none did, all. Returns memory to free, or NULL with a last error.
 */
struct getinfo_capture *capture_command(char **command);

/* The shim's settings, from the environment. docs/shim.md describes them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum shim_mode {
    SHIM_EMULATE,
    SHIM_DECLINE,
    SHIM_OFF,
};

struct shim_config {
    enum shim_mode mode;
    const char *lacking;      /* providers to take as lacking, without a trial; or NULL */
    uint64_t peer_timeout_ns; /* 0: do not check that peers have the shim */
    bool valid;
};

/* Reads them on first use, and logs what is wrong with them. Thread-safe. */
const struct shim_config *config(void);

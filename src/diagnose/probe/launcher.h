/* Talks to the launcher that started this process as a rank of a job, through PMIx or PMI-1. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* A process joins at most one job, so each protocol keeps its state to itself. */
struct launcher {
    /* Sets the last error on failure. */
    bool (*join)(uint32_t *rank, uint32_t *size);
    /* A collective call: every rank must make it, even after a failure, or the others hang. */
    void (*publish)(const char *name, const char *text);
    /* Returns what that rank has published, for the caller to free. It is empty if nothing was. */
    char *(*fetch)(uint32_t rank, const char *name);
    void (*leave)(void);
};

extern const struct launcher launcher_pmix, launcher_pmi;

/* Returns the protocol that the launcher offers, or NULL. */
const struct launcher *launcher_find(void);

/* A number that all ranks of this job get alike. A program can still join the job afterwards. */
uint64_t launcher_job(void);

/* pmi.c: the name of the job's key-value space under Hydra, or else "". */
const char *launcher_hydra_job(void);

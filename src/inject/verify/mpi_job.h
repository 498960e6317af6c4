/* Checks an injection in a real MPI job, for --verify. */
#pragma once

#include "inject/verify/dry_run.h"

/* Runs a job of each program that loads an MPI. Adds each job's program and size to `jobs`. */
bool mpi_job_verify(const struct dry_run *dry_run, const char *launcher, json_t *jobs);

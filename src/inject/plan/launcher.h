/* Tells which kind of MPI launcher a process needs, and finds one. */
#pragma once

#include "inject/plan/plan.h"

/* The kind that the MPI of a process needs, or NULL. */
const struct mpi_launcher *launcher_of_process(const struct load_step *start);

/* The kind that a program is, or NULL. */
const struct mpi_launcher *launcher_of_file(const char *path);

/* An mpirun of that kind that was installed with the library at `path`, or NULL. */
const char *launcher_beside(const char *path, const struct mpi_launcher *kind);

/* What one rank of a job reported through the preloaded probe. */
#pragma once

#include <stdint.h>

#include "inject/verify/dry_run.h"

/* A family, such as libfabric, and the providers or transports that a rank has open in it. */
struct mpi_transport {
    const char *family;
    struct list names; /* char */
};

struct mpi_rank {
    uint64_t world_size, number;
    const char *inherited;  /* LD_AUDIT as the launcher passed it on, or "" */
    struct list transports; /* struct mpi_transport */
    struct list elf_files;  /* struct elf_file */
};

/* Reads the reports in `folder`, and returns their struct mpi_rank in order. */
struct list mpi_rank_read_all(const struct dry_run *dry_run, const char *folder);

/* Whether the rank has loaded that library; and if it is libfabric or UCX, has opened it too. */
bool mpi_rank_uses(const struct mpi_rank *rank, const struct choice *choice);

/* What the ranks opened, with those that opened the same together. */
json_t *mpi_rank_report(const struct list *ranks);

/*
 * Runs an MPI job in which the preloaded probe replaces each rank's main. Only a real job reveals a
 * wrong launcher, under which every rank starts, is alone in MPI_COMM_WORLD, and exits 0.
 */
#include "inject/verify/dry_run.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <wordexp.h>

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "inject/common/path.h"
#include "inject/common/subprocess.h"
#include "inject/helpers/protocol.h"

enum {
    MAPS_SIZE_LIMIT = 64 << 20
};

struct mpi_job {
    const struct dry_run *dry_run;
    const struct program *program;
    const char *launcher;
    struct list words; /* char: the launcher's */
    struct list ranks; /* struct mpi_rank */
};

struct mpi_rank {
    uint64_t world_size, number;
    struct list elf_files; /* struct elf_file */
};

static bool split_launcher(struct mpi_job *job)
{
    wordexp_t split;

    if (wordexp(job->launcher, &split, WRDE_NOCMD) != 0)
        return false;
    for (size_t i = 0; i < split.we_wordc; i++)
        list_add(&job->words, arena_format("%s", split.we_wordv[i]));
    wordfree(&split);
    return job->words.count > 0;
}

/* The number of ranks in the launcher's words, or 0. */
static uint64_t ranks_asked_for(const struct list *words)
{
    static const char *const options[] = {"-np", "--np", "--ntasks=", "--ntasks", "--n", "-n"};
    uint64_t count = 0;

    for (size_t i = 1; i < words->count; i++)
        for (size_t k = 0; k < COUNT_OF(options); k++) {
            const char *word = words->items[i];
            if (strncmp(word, options[k], strlen(options[k])) != 0)
                continue;
            const char *value = word + strlen(options[k]);
            if (!*value && i + 1 < words->count)
                value = words->items[i + 1];
            /* The last counts: an earlier one may be a wrapper's, such as nice's. */
            text_to_u64(value, 1, INT32_MAX, &count);
        }
    return count;
}

static bool fail(const struct mpi_job *job, const char *remedy, const char *problem)
{
    return findings_add(&job->dry_run->plan->findings, ERROR, "verify", remedy, "`%s %s` %s",
                        job->launcher, job->program->path, problem);
}

/* `env` sets the variables for the ranks only, so that the launcher itself loads as usual. */
static bool run(const struct mpi_job *job, const struct family *mpi, const char *folder)
{
    struct subprocess child = {.timeout_s = job->dry_run->timeout_s};

    list_append(&child.words, &job->words);
    list_add(&child.words, "/usr/bin/env");
    dry_run_environment(job->dry_run, DRY_RUN_ALL, &child.words);
    list_add(&child.words, dry_run_preload(job->program));
    list_add(&child.words, arena_format(PROBE_RANKS_VARIABLE "=%s", folder));
    list_add(&child.words, arena_format(PROBE_WORLD_VARIABLE "=%s", mpi->world));
    list_add(&child.words, job->program->loader->path);
    list_add(&child.words, job->program->path);
    if (!subprocess_run(&child))
        return fail(job, "Check the launcher's words, or give it longer with --timeout.",
                    arena_format("failed: %s (%s)", weft_last_error(), subprocess_excerpt(&child)));
    return child.status == 0 ||
           fail(job, "See that the same launcher runs a program built with the host's MPI.",
                arena_format("ended with status %d: %s", child.status, subprocess_excerpt(&child)));
}

static struct mpi_rank *read_rank(const struct mpi_job *job, const char *path)
{
    char *text = file_read(path, MAPS_SIZE_LIMIT, NULL);
    const struct list lines = list_split(text ? text : "", "\n");
    const struct list numbers = list_split(lines.count ? lines.items[0] : "", " ");
    struct mpi_rank *rank = ARENA_NEW(struct mpi_rank);
    struct list paths = {0};

    free(text);
    if (numbers.count != 2 || !text_to_u64(numbers.items[0], 1, INT32_MAX, &rank->world_size) ||
        !text_to_u64(numbers.items[1], 0, rank->world_size - 1, &rank->number))
        return NULL;
    FOR_EACH (const char, line, &lines) {
        const char *file = strchr(line, '/');
        const char *private = strstr(line, "p ");
        /* Shared mappings are segments and devices, which are not to be opened. */
        if (file && private && private < file)
            list_add_new_text(&paths, file);
    }
    rank->elf_files = dry_run_files(job->dry_run, &paths);
    return rank;
}

static bool check_world(const struct mpi_job *job)
{
    const uint64_t asked = ranks_asked_for(&job->words);
    const uint64_t size = asked ? asked : job->ranks.count;

    FOR_EACH (const struct mpi_rank, rank, &job->ranks)
        if (rank->world_size != size)
            return fail(job, "Use a launcher that was made for the injected MPI: the host's own.",
                        arena_format("started %zu processes in worlds of %" PRIu64
                                     ", not one world of %" PRIu64,
                                     job->ranks.count, rank->world_size, size));
    if (size == 0 || job->ranks.count != size)
        return fail(job,
                    arena_format("Every node must be able to write in %s.", job->dry_run->scratch),
                    arena_format("left reports from %zu ranks, not from all", job->ranks.count));
    return true;
}

static bool is_mapped(const struct mpi_job *job, const struct choice *choice)
{
    FOR_EACH (const struct mpi_rank, rank, &job->ranks)
        FOR_EACH (const struct elf_file, elf, &rank->elf_files)
            if (elf->soname && strcmp(elf->soname, choice->name) == 0)
                return true;
    return false;
}

static bool check_maps(const struct mpi_job *job)
{
    struct plan *plan = job->dry_run->plan;
    const struct load_step *start = job->program->after.items[0];

    FOR_EACH (const struct mpi_rank, rank, &job->ranks) {
        const char *problem = dry_run_compare(job->dry_run, start, &rank->elf_files, false);
        if (problem)
            return fail(job, "Look for LD_LIBRARY_PATH or a prefix that the launcher passes on.",
                        arena_format("ran, but rank %" PRIu64 " %s", rank->number, problem));
    }
    FOR_EACH (const struct choice, choice, &plan->choices)
        if (choice->named && !is_mapped(job, choice))
            findings_add(&plan->findings, WARNING, "verify",
                         "Have the launcher choose the plugin that uses it, such as with "
                         "`--mca pml cm --mca mtl ofi`.",
                         "the job of %s did not use %s", job->program->path, choice->name);
    return true;
}

static bool verify(struct mpi_job *job, const struct family *mpi, const char *folder)
{
    if (!split_launcher(job))
        return fail(job, "Give plain words, such as 'mpirun -n 2'.", "is not a simple command");
    if (!path_make_folder(folder))
        return findings_fail(&job->dry_run->plan->findings, "unwritable", NULL);
    if (!run(job, mpi, folder))
        return false;

    const struct list reports = path_matches(folder, "rank.*");
    FOR_EACH (const char, path, &reports) {
        const struct mpi_rank *rank = read_rank(job, path);
        if (rank)
            list_add(&job->ranks, rank);
    }
    return check_world(job) && check_maps(job);
}

bool mpi_job_verify(const struct dry_run *dry_run, const char *launcher, json_t *jobs)
{
    FOR_EACH (const struct program, program, &dry_run->plan->programs) {
        struct mpi_job job = {.dry_run = dry_run, .program = program, .launcher = launcher};
        const struct family *mpi = plan_mpi_in(program->after.items[0]);
        if (!mpi || !program->elf->interpreter)
            continue;
        if (!verify(&job, mpi, arena_format("%s/job.%zu", dry_run->scratch, json_array_size(jobs))))
            return false;
        json_array_append_new(jobs, json_pack("{so sI}", "program", json_safe_string(program->path),
                                              "ranks", (json_int_t)job.ranks.count));
    }
    return json_array_size(jobs) > 0 ||
           findings_add(&dry_run->plan->findings, ERROR, "verify",
                        "Add a program that is linked to MPI with --app, or leave --verify out.",
                        "--verify: none of the programs loads an MPI as it starts");
}

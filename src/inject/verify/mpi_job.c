/*
 * Runs an MPI job in which the preloaded probe replaces each rank's main. Only a real job reveals a
 * wrong launcher, under which every rank starts, is alone in MPI_COMM_WORLD, and exits 0.
 */
#include "inject/verify/dry_run.h"

#include <inttypes.h>
#include <wordexp.h>

#include "base/error.h"
#include "base/text.h"
#include "inject/common/path.h"
#include "inject/common/store_paths.h"
#include "inject/common/subprocess.h"
#include "inject/helpers/protocol.h"
#include "inject/install/activation.h"
#include "inject/loader/bind.h"
#include "inject/verify/mpi_rank.h"

struct mpi_job {
    const struct dry_run *dry_run;
    const struct program *program;
    const struct program *runner; /* the program itself, or for a module the one that opens it */
    const char *launcher;
    struct list words; /* char: the launcher's */
    struct list ranks; /* struct mpi_rank */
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

static const char *generation_of(const struct dry_run *dry_run)
{
    return dry_run->staged ? dry_run->staged : dry_run->plan->current;
}

/*
 * `env` sets the dry run's variables for the ranks only, so that the launcher loads as usual. In an
 * environment the launcher is under its activation, and a shell first records what a rank inherits.
 */
static bool run(const struct mpi_job *job, const struct family *mpi, const char *folder)
{
    struct subprocess child = {.timeout_s = job->dry_run->timeout_s};

    list_append(&child.words, &job->words);
    activation_add_path(job->dry_run->plan, &child.variables);
    activation_environment(job->dry_run->plan, generation_of(job->dry_run), &child.variables);
    if (job->dry_run->plan->request.env) {
        list_add(&child.words, "/bin/sh");
        list_add(&child.words, "-c");
        list_add(&child.words, PROBE_INHERITED_VARIABLE "=$LD_AUDIT exec \"$0\" \"$@\"");
    }
    list_add(&child.words, "/usr/bin/env");
    dry_run_environment(job->dry_run, DRY_RUN_ALL, &child.words);
    list_add(&child.words, dry_run_preload(job->runner));
    list_add(&child.words, arena_format(PROBE_RANKS_VARIABLE "=%s", folder));
    list_add(&child.words, arena_format(PROBE_WORLD_VARIABLE "=%s", mpi->world));
    if (job->runner != job->program)
        list_add(&child.words, arena_format(PROBE_MODULE_VARIABLE "=%s", job->program->path));
    list_add(&child.words, job->runner->loader->path);
    list_add(&child.words, job->runner->path);
    if (!subprocess_run(&child))
        return fail(job, "Check the launcher's words, or give it longer with --timeout.",
                    arena_format("failed: %s (%s)", weft_last_error(), subprocess_excerpt(&child)));
    return child.status == 0 ||
           fail(job, "See that the same launcher runs a program built with the host's MPI.",
                arena_format("ended with status %d: %s", child.status, subprocess_excerpt(&child)));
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

static bool check_activation(const struct mpi_job *job)
{
    const char *module = store_file(generation_of(job->dry_run), ACTIVATION_MODULE);

    FOR_EACH (const struct mpi_rank, rank, &job->ranks)
        if (job->dry_run->plan->request.env && !strstr(rank->inherited, module))
            return fail(job,
                        "Have the launcher pass it on, such as with -x LD_AUDIT or --export=ALL.",
                        arena_format("ran, but rank %" PRIu64 " did not inherit LD_AUDIT, and so "
                                     "would keep the stack's libraries",
                                     rank->number));
    return true;
}

static bool check_maps(const struct mpi_job *job)
{
    /* A module shares the stack's libraries with its interpreter: only the host's are certain. */
    const struct load_step *start =
        job->runner == job->program ? job->program->after.items[0] : NULL;

    FOR_EACH (const struct mpi_rank, rank, &job->ranks) {
        const char *problem = dry_run_compare(job->dry_run, start, &rank->elf_files, false);
        if (problem)
            return fail(job, "Look for LD_LIBRARY_PATH or a prefix that the launcher passes on.",
                        arena_format("ran, but rank %" PRIu64 " %s", rank->number, problem));
    }
    return true;
}

static bool passes_by(const struct plan *plan, const struct mpi_rank *rank,
                      const struct choice *choice)
{
    struct list used = {0};

    FOR_EACH (const struct choice, other, &plan->choices)
        if (mpi_rank_uses(rank, other))
            list_add(&used, other);

    const struct list passed = usage_passed_by(plan, &used);
    return list_has(&passed, choice);
}

static void check_use(const struct mpi_job *job, const struct family *mpi)
{
    struct plan *plan = job->dry_run->plan;

    FOR_EACH (const struct choice, choice, &plan->choices) {
        struct list numbers = {0};
        FOR_EACH (const struct mpi_rank, rank, &job->ranks)
            if (choice->asked && passes_by(plan, rank, choice))
                list_add(&numbers, arena_format("%" PRIu64, rank->number));
        if (numbers.count > 0)
            findings_add(&plan->findings, job->dry_run->require_use ? ERROR : WARNING, "verify",
                         arena_format("Have the MPI choose it, such as with %s.", mpi->selection),
                         "the job of %s did not use %s, in rank%s %s", job->program->path,
                         choice->family && !choice->named ? choice->family->name : choice->name,
                         numbers.count > 1 ? "s" : "", list_summary(&numbers));
    }
}

static bool verify(struct mpi_job *job, const struct family *mpi, const char *folder)
{
    if (!split_launcher(job))
        return fail(job, "Give plain words, such as 'mpirun -n 2'.", "is not a simple command");
    if (!path_make_folder(folder))
        return findings_fail(&job->dry_run->plan->findings, "unwritable", NULL);
    if (!run(job, mpi, folder))
        return false;
    job->ranks = mpi_rank_read_all(job->dry_run, folder);
    return check_world(job) && check_activation(job) && check_maps(job);
}

/* Whether `opener` has every symbol that the module leaves undefined. */
static bool can_open(const struct program *opener, const struct program *module)
{
    FOR_EACH (const struct bind_fault, fault, bind_step(module->after.items[0]))
        FOR_EACH (const char, name, &fault->names)
            if (fault->kind == FAULT_SYMBOL && !plan_opener_defines(opener, name))
                return false;
    return plan_is_opener(opener);
}

static const struct program *runner_of(const struct plan *plan, const struct program *program)
{
    if (program->elf->interpreter)
        return program;
    FOR_EACH (const struct program, opener, &plan->programs)
        if (can_open(opener, program))
            return opener;
    return NULL;
}

bool mpi_job_verify(const struct dry_run *dry_run, const char *launcher, json_t *jobs)
{
    FOR_EACH (const struct program, program, &dry_run->plan->programs) {
        struct mpi_job job = {.dry_run = dry_run,
                              .program = program,
                              .runner = runner_of(dry_run->plan, program),
                              .launcher = launcher};
        const struct family *mpi = plan_mpi_in(program->after.items[0]);
        if (!mpi || !job.runner)
            continue;
        if (!verify(&job, mpi, arena_format("%s/job.%zu", dry_run->scratch, json_array_size(jobs))))
            return false;
        json_array_append_new(
            jobs, json_pack("{so sI so}", "program", json_safe_string(program->path), "ranks",
                            (json_int_t)job.ranks.count, "opened", mpi_rank_report(&job.ranks)));
        check_use(&job, mpi);
        if (!findings_ok(&dry_run->plan->findings))
            return false;
        /* An environment has one MPI, and may have dozens of programs. */
        if (dry_run->plan->request.apps_found)
            break;
    }
    return json_array_size(jobs) > 0 ||
           findings_add(&dry_run->plan->findings, ERROR, "verify",
                        "With --app, add a program that is linked to MPI, or such a module and the "
                        "program that opens it. Or leave --verify out.",
                        "--verify: none of the programs loads an MPI as it starts");
}

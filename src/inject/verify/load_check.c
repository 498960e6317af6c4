/*
 * A program's start is checked with the loader's trace mode, and its plugins with the preloaded
 * probe (helpers/preload_probe.c).
 */
#include "inject/verify/dry_run.h"

#include <string.h>

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "inject/common/path.h"
#include "inject/common/subprocess.h"
#include "inject/helpers/protocol.h"
#include "inject/loader/bind.h"
#include "inject/plan/passes.h"

/* What the loader printed for a program, or the preloaded probe for a plugin. */
struct load_result {
    struct list paths, errors; /* char */
    bool done;
};

static struct subprocess loader_run(const struct dry_run *dry_run, const struct program *program,
                                    enum dry_run_scope scope)
{
    static const char *const unset[] = {"LD_PRELOAD", "LD_LIBRARY_PATH", "LD_DEBUG", "LD_VERBOSE",
                                        "LD_BIND_NOW"};
    struct subprocess child = {.timeout_s = dry_run->timeout_s, .folder = dry_run->scratch};

    /* Start the loader itself, so that the variables also apply to a set-user-ID program. */
    list_add(&child.words, program->loader->path);
    list_add(&child.words, program->path);
    for (size_t i = 0; i < COUNT_OF(unset); i++)
        list_add(&child.variables, unset[i]);
    dry_run_environment(dry_run, scope, &child.variables);
    return child;
}

static bool refuse(const struct dry_run *dry_run, const char *what, const char *problem)
{
    const bool old = strstr(problem, "GLIBC_") == NULL && !dry_run->plan->request.copy &&
                     (strstr(problem, "version") || strstr(problem, "Inconsistency"));
    const char *remedy = old ? "Before glibc 2.30, loaders may not bind versioned symbols through "
                               "a stub: use --mode copy."
                             : "Mend that, or choose otherwise with --from-host or --from-stack.";

    return findings_add(&dry_run->plan->findings, ERROR, "trial", dry_run->staged ? remedy : NULL,
                        "under the stack's loader, %s %s", what, problem);
}

/* Lines are "\tNAME => PATH (0x...)" or "\tPATH (0x...)". Any other line is an error. */
static void read_trace_line(char *line, struct load_result *result)
{
    char *address = strrchr(line, '(');
    const char *arrow = strstr(line, " => ");

    if (line[0] == '\t' && address && strncmp(address - 1, " (0x", 4) == 0) {
        address[-1] = '\0';
        const char *path = arrow ? arrow + 4 : line + 1;
        if (path[0] == '/')
            list_add(&result->paths, path);
        return;
    }
    /* These are only warnings, and the planner has dealt with them already. */
    if (strstr(line, "no version information") || strstr(line, "has different size") ||
        strstr(line, "weak version"))
        return;
    for (char *tab; (tab = strchr(line, '\t'));)
        *tab = ' ';
    list_add(&result->errors, line + strspn(line, " "));
}

/* Does what `ldd -r` does. The output must be read, since the status is 0 despite errors. */
static struct load_result trace(const struct dry_run *dry_run, const struct program *program,
                                enum dry_run_scope scope)
{
    struct subprocess child = loader_run(dry_run, program, scope);
    struct load_result result = {0};

    list_add(&child.variables, "LD_TRACE_LOADED_OBJECTS=1");
    list_add(&child.variables, "LD_BIND_NOW=1");
    list_add(&child.variables, "LD_WARN=1");
    if (!subprocess_run(&child)) {
        list_add(&result.errors, arena_format("%s", weft_last_error()));
        return result;
    }
    const struct list lines = list_split(child.text, "\n");
    FOR_EACH (char, line, &lines)
        read_trace_line(line, &result);
    result.done = child.status == 0 && result.paths.count > 0;
    if (!result.done && result.errors.count == 0)
        list_add(&result.errors, arena_format("exit status %d", child.status));
    return result;
}

/* Leaves out the symbols that are undefined without the injection too. */
static struct list new_errors(const struct dry_run *dry_run, const struct program *program,
                              const struct load_result *result)
{
    if (result->errors.count == 0 || !result->done)
        return result->errors;

    const struct load_result before = trace(dry_run, program, DRY_RUN_BASELINE);
    struct list errors = {0};
    FOR_EACH (const char, line, &result->errors)
        if (!strstr(line, "undefined symbol") || !list_has_text(&before.errors, line))
            list_add_new_text(&errors, line);
    return errors;
}

bool load_check_program(const struct dry_run *dry_run, const struct program *program)
{
    const struct load_result result = trace(dry_run, program, DRY_RUN_ALL);
    const struct list errors = new_errors(dry_run, program, &result);

    if (errors.count > 0)
        return refuse(dry_run, program->path, arena_format("fails: %s", list_summary(&errors)));

    const struct list elf_files = dry_run_files(dry_run, &result.paths);
    const struct load_step *start = program->after.count ? program->after.items[0] : NULL;
    const char *problem = dry_run_compare(dry_run, start, &elf_files, true);
    return !problem || refuse(dry_run, program->path, problem);
}

/* The plugins that should load. An installed injection may lack a fresh plan's unused stubs. */
static struct list plugins_to_try(const struct dry_run *dry_run, const struct program *program)
{
    struct list steps = {0};

    FOR_EACH (struct load_step, step, &program->after)
        if (step->parent && (!step->parent->parent || list_has(&steps, step->parent)) &&
            (dry_run->staged || !step->hypothetical) && bind_succeeds(step) &&
            !solve_first_miss(dry_run->plan, program, step))
            list_add(&steps, step);
    return steps;
}

static bool write_chains(const char *path, const struct list *steps)
{
    struct list lines = {0};
    size_t size = 0;

    FOR_EACH (const struct load_step, step, steps) {
        const char *chain = arena_format("%s\n", step->path);
        for (const struct load_step *opener = step->parent; opener->parent; opener = opener->parent)
            chain = arena_format("%s\t%s", opener->path, chain);
        list_add(&lines, chain);
        size += strlen(chain);
    }
    char *text = arena_alloc(size + 1), *end = text;
    FOR_EACH (const char, line, &lines)
        end = stpcpy(end, line);
    return file_replace(path, text, size, 0644);
}

static void read_probe_output(const char *text, struct load_result *results, size_t count)
{
    const struct list lines = list_split(text, "\n");

    FOR_EACH (const char, line, &lines) {
        const struct list fields = list_split(line, "\t");
        uint64_t index;
        if (fields.count < 3 || strcmp(fields.items[0], PROBE_TAG) != 0 ||
            !text_to_u64(fields.items[1], 0, count - 1, &index))
            continue;
        struct load_result *result = &results[index];
        if (strcmp(fields.items[2], PROBE_DONE) == 0)
            result->done = true;
        else if (fields.count > 3)
            list_add(strcmp(fields.items[2], PROBE_LOADED) == 0 ? &result->paths : &result->errors,
                     fields.items[3]);
    }
}

/* Extra libraries are allowed, because a constructor may open more. */
static bool check_plugin(const struct dry_run *dry_run, const struct load_step *step,
                         const struct load_result *result)
{
    const struct list elf_files = dry_run_files(dry_run, &result->paths);
    const char *problem = NULL;

    if (result->errors.count > 0)
        problem = arena_format("fails: %s", list_summary(&result->errors));
    else if (result->done)
        problem = dry_run_compare(dry_run, step, &elf_files, false);
    else /* It was bound, but its constructor may expect an initialised library. */
        findings_add(&dry_run->plan->findings, WARNING, "trial",
                     "Prove it in a job, with --verify.",
                     "%s loads, but ends the process when it is opened on its own", step->path);
    return !problem || refuse(dry_run, step->path, problem);
}

/* This runs the libraries' constructors, but nothing of the program itself. NULL on failure. */
static struct load_result *open_plugins(const struct dry_run *dry_run,
                                        const struct program *program, const struct list *steps,
                                        enum dry_run_scope scope)
{
    const char *chains = path_join(dry_run->scratch, "plugins");
    struct subprocess child = loader_run(dry_run, program, scope);
    struct load_result *results = arena_alloc(steps->count * sizeof *results);

    list_add(&child.variables, dry_run_preload(program));
    list_add(&child.variables, arena_format(PROBE_PLUGINS_VARIABLE "=%s", chains));
    if (!write_chains(chains, steps)) {
        findings_fail(&dry_run->plan->findings, "unwritable", NULL);
        return NULL;
    }
    if (!subprocess_run(&child)) {
        findings_fail(&dry_run->plan->findings, "trial", "Give it longer with --timeout.");
        return NULL;
    }
    if (child.status != 0) {
        refuse(dry_run, program->path,
               arena_format("ends with status %d as it starts: %s", child.status,
                            subprocess_excerpt(&child)));
        return NULL;
    }
    if (steps->count > 0)
        read_probe_output(child.text, results, steps->count);
    return results;
}

/* Whether a plugin of the stack also fails on its own without the injection, as some do. */
static bool fails_anyway(const struct dry_run *dry_run, const struct program *program,
                         const struct load_step *step)
{
    struct list alone = {0};

    if (step->hypothetical || plan_on_host(dry_run->plan, step) ||
        !plan_plugin_loaded_before(dry_run->plan, program, step))
        return false;
    list_add(&alone, step);
    const struct load_result *before = open_plugins(dry_run, program, &alone, DRY_RUN_BASELINE);
    return before && !before->done;
}

static bool check_plugins(const struct dry_run *dry_run, const struct program *program)
{
    const struct list steps = plugins_to_try(dry_run, program);
    const struct load_result *results = open_plugins(dry_run, program, &steps, DRY_RUN_ALL);

    for (size_t i = 0; results && i < steps.count; i++) {
        if (!results[i].done && fails_anyway(dry_run, program, steps.items[i]))
            continue;
        if (!check_plugin(dry_run, steps.items[i], &results[i]))
            return false;
    }
    return results && findings_ok(&dry_run->plan->findings);
}

bool load_check_all(const struct dry_run *dry_run)
{
    bool with_plugins = true;

    FOR_EACH (const struct program, program, &dry_run->plan->programs) {
        if (!load_check_program(dry_run, program))
            return false;
        if (!program->elf->interpreter || !with_plugins)
            continue;
        if (!check_plugins(dry_run, program))
            return false;
        /* This takes seconds, and the dozens of programs in an environment share their plugins. */
        with_plugins = !dry_run->plan->request.apps_found;
    }
    return true;
}

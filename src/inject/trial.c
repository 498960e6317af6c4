/* Has the stack's own loader confirm the model: first each program's start, then each plugin. */
#include <string.h>

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "inject/bind.h"
#include "inject/helpers/protocol.h"
#include "inject/path.h"
#include "inject/rehearsal.h"

/* What the loader printed for a program, or the witness for a plugin. */
struct outcome {
    struct list paths, complaints; /* char */
    bool done;
};

static struct child loader_run(const struct rehearsal *rehearsal, const struct program *program,
                               enum audience audience)
{
    static const char *const unset[] = {"LD_PRELOAD", "LD_LIBRARY_PATH", "LD_DEBUG", "LD_VERBOSE",
                                        "LD_BIND_NOW"};
    struct child child = {.timeout_s = rehearsal->timeout_s, .folder = rehearsal->scratch};

    /* Through the loader, so that a set-user-ID program heeds the variables too. */
    list_add(&child.words, program->loader->path);
    list_add(&child.words, program->path);
    for (size_t i = 0; i < COUNT_OF(unset); i++)
        list_add(&child.variables, unset[i]);
    rehearsal_show(rehearsal, audience, &child.variables);
    return child;
}

static bool refuse(const struct rehearsal *rehearsal, const char *what, const char *problem)
{
    const bool old = strstr(problem, "GLIBC_") == NULL && !rehearsal->plan->request.copy &&
                     (strstr(problem, "version") || strstr(problem, "Inconsistency"));
    const char *remedy = old ? "Before glibc 2.30, loaders may not bind versioned symbols through "
                               "a stub: use --mode copy."
                             : "Mend that, or choose otherwise with --from-host or --from-stack.";

    return findings_add(&rehearsal->plan->findings, ERROR, "trial",
                        rehearsal->stage ? remedy : NULL, "under the stack's loader, %s %s", what,
                        problem);
}

/* Lines are "\tNAME => PATH (0x...)" or "\tPATH (0x...)"; any other is a complaint. */
static void read_trace_line(char *line, struct outcome *outcome)
{
    char *address = strrchr(line, '(');
    const char *arrow = strstr(line, " => ");

    if (line[0] == '\t' && address && strncmp(address - 1, " (0x", 4) == 0) {
        address[-1] = '\0';
        const char *path = arrow ? arrow + 4 : line + 1;
        if (path[0] == '/')
            list_add(&outcome->paths, path);
        return;
    }
    /* The model has weighed these, and they do not stop a program. */
    if (strstr(line, "no version information") || strstr(line, "has different size") ||
        strstr(line, "weak version"))
        return;
    for (char *tab; (tab = strchr(line, '\t'));)
        *tab = ' ';
    list_add(&outcome->complaints, line + strspn(line, " "));
}

/* As `ldd -r`, which exits 0 whatever it finds. */
static struct outcome trace(const struct rehearsal *rehearsal, const struct program *program,
                            enum audience audience)
{
    struct child child = loader_run(rehearsal, program, audience);
    struct outcome outcome = {0};

    list_add(&child.variables, "LD_TRACE_LOADED_OBJECTS=1");
    list_add(&child.variables, "LD_BIND_NOW=1");
    list_add(&child.variables, "LD_WARN=1");
    if (!child_run(&child)) {
        list_add(&outcome.complaints, arena_format("%s", weft_last_error()));
        return outcome;
    }
    const struct list lines = list_split(child.text, "\n");
    FOR_EACH (char, line, &lines)
        read_trace_line(line, &outcome);
    outcome.done = child.status == 0 && outcome.paths.count > 0;
    if (!outcome.done && outcome.complaints.count == 0)
        list_add(&outcome.complaints, arena_format("exit status %d", child.status));
    return outcome;
}

/* Symbols that were undefined anyway are not ours to answer for. */
static struct list new_complaints(const struct rehearsal *rehearsal, const struct program *program,
                                  const struct outcome *outcome)
{
    if (outcome->complaints.count == 0 || !outcome->done)
        return outcome->complaints;

    const struct outcome before = trace(rehearsal, program, AUDIENCE_NONE);
    struct list complaints = {0};
    FOR_EACH (const char, line, &outcome->complaints)
        if (!strstr(line, "undefined symbol") || !list_has_text(&before.complaints, line))
            list_add_new_text(&complaints, line);
    return complaints;
}

bool trial_start(const struct rehearsal *rehearsal, const struct program *program)
{
    const struct outcome outcome = trace(rehearsal, program, AUDIENCE_ALL);
    const struct list complaints = new_complaints(rehearsal, program, &outcome);

    if (complaints.count > 0)
        return refuse(rehearsal, program->path,
                      arena_format("fails: %s", list_summary(&complaints)));

    const struct list images = rehearsal_images(rehearsal, &outcome.paths);
    const struct step *start = program->after.count ? program->after.items[0] : NULL;
    const char *problem = rehearsal_compare(rehearsal, start, &images, true);
    return !problem || refuse(rehearsal, program->path, problem);
}

/* Those that the plan says will load. An installed injection may have other spare stubs. */
static struct list plugins_to_try(const struct rehearsal *rehearsal, const struct program *program)
{
    struct list steps = {0};

    FOR_EACH (struct step, step, &program->after)
        if (step->parent && (!step->parent->parent || list_has(&steps, step->parent)) &&
            (rehearsal->stage || !step->spare) && bind_succeeds(step) &&
            !deliver_first_miss(rehearsal->plan, program, step))
            list_add(&steps, step);
    return steps;
}

static bool write_chains(const char *path, const struct list *steps)
{
    struct list lines = {0};
    size_t size = 0;

    FOR_EACH (const struct step, step, steps) {
        const char *chain = arena_format("%s\n", step->path);
        for (const struct step *opener = step->parent; opener->parent; opener = opener->parent)
            chain = arena_format("%s\t%s", opener->path, chain);
        list_add(&lines, chain);
        size += strlen(chain);
    }
    char *text = arena_alloc(size + 1), *end = text;
    FOR_EACH (const char, line, &lines)
        end = stpcpy(end, line);
    return file_replace(path, text, size, 0644);
}

static void read_witness(const char *text, struct outcome *outcomes, size_t count)
{
    const struct list lines = list_split(text, "\n");

    FOR_EACH (const char, line, &lines) {
        const struct list fields = list_split(line, "\t");
        uint64_t index;
        if (fields.count < 3 || strcmp(fields.items[0], WITNESS_TAG) != 0 ||
            !text_to_u64(fields.items[1], 0, count - 1, &index))
            continue;
        struct outcome *outcome = &outcomes[index];
        if (strcmp(fields.items[2], WITNESS_DONE) == 0)
            outcome->done = true;
        else if (fields.count > 3)
            list_add(strcmp(fields.items[2], WITNESS_LOADED) == 0 ? &outcome->paths
                                                                  : &outcome->complaints,
                     fields.items[3]);
    }
}

/* Not `exactly`: a constructor may open more. */
static bool check_plugin(const struct rehearsal *rehearsal, const struct step *step,
                         const struct outcome *outcome)
{
    const struct list images = rehearsal_images(rehearsal, &outcome->paths);
    const char *problem = NULL;

    if (outcome->complaints.count > 0)
        problem = arena_format("fails: %s", list_summary(&outcome->complaints));
    else if (outcome->done)
        problem = rehearsal_compare(rehearsal, step, &images, false);
    else /* It was bound, but its constructor may count on a library that has been set up. */
        findings_add(&rehearsal->plan->findings, WARNING, "trial",
                     "Prove it in a job, with --verify.",
                     "%s loads, but ends the process when it is opened on its own", step->path);
    return !problem || refuse(rehearsal, step->path, problem);
}

/* This runs the libraries' constructors, but nothing of the program itself. NULL on failure. */
static struct outcome *open_plugins(const struct rehearsal *rehearsal,
                                    const struct program *program, const struct list *steps,
                                    enum audience audience)
{
    const char *chains = path_join(rehearsal->scratch, "plugins");
    struct child child = loader_run(rehearsal, program, audience);
    struct outcome *outcomes = arena_alloc(steps->count * sizeof *outcomes);

    list_add(&child.variables, rehearsal_witness(program));
    list_add(&child.variables, arena_format(WITNESS_PLUGINS_VARIABLE "=%s", chains));
    if (!write_chains(chains, steps)) {
        findings_fail(&rehearsal->plan->findings, "unwritable", NULL);
        return NULL;
    }
    if (!child_run(&child)) {
        findings_fail(&rehearsal->plan->findings, "trial", "Give it longer with --timeout.");
        return NULL;
    }
    if (child.status != 0) {
        refuse(rehearsal, program->path,
               arena_format("ends with status %d as it starts: %s", child.status,
                            child_excerpt(&child)));
        return NULL;
    }
    if (steps->count > 0)
        read_witness(child.text, outcomes, steps->count);
    return outcomes;
}

/* Some of the stack's plugins cannot be opened on their own, with or without us. */
static bool fails_anyway(const struct rehearsal *rehearsal, const struct program *program,
                         const struct step *step)
{
    struct list alone = {0};

    if (step->spare || plan_on_host(rehearsal->plan, step) ||
        !deliver_worked_before(rehearsal->plan, program, step))
        return false;
    list_add(&alone, step);
    const struct outcome *before = open_plugins(rehearsal, program, &alone, AUDIENCE_NONE);
    return before && !before->done;
}

static bool trial_plugins(const struct rehearsal *rehearsal, const struct program *program)
{
    const struct list steps = plugins_to_try(rehearsal, program);
    const struct outcome *outcomes = open_plugins(rehearsal, program, &steps, AUDIENCE_ALL);

    for (size_t i = 0; outcomes && i < steps.count; i++) {
        if (!outcomes[i].done && fails_anyway(rehearsal, program, steps.items[i]))
            continue;
        if (!check_plugin(rehearsal, steps.items[i], &outcomes[i]))
            return false;
    }
    return outcomes && findings_ok(&rehearsal->plan->findings);
}

bool trial_all(const struct rehearsal *rehearsal)
{
    FOR_EACH (const struct program, program, &rehearsal->plan->programs)
        if (!trial_start(rehearsal, program) ||
            (program->image->interpreter && !trial_plugins(rehearsal, program)))
            return false;
    return true;
}

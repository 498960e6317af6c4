#include "inject/install/audit_settings.h"

#include "base/error.h"
#include "base/libdir.h"
#include "inject/common/path.h"
#include "inject/helpers/protocol.h"

/* The libraries that bring any program of an environment under the injection. */
static bool is_public(const struct plan *plan, const struct choice *choice)
{
    if (!choice->in_override)
        return false;
    FOR_EACH (const struct choice, other, &plan->choices)
        if (other->asked && other->family && other->family == choice->family &&
            family_matches(choice->family->public, choice->name))
            return true;
    return choice->asked || choice->overruled || choice->shimmed;
}

/*
 * Open MPI's mpirun, when it is called by its path, puts its own directory first in the ranks'
 * PATH. It then finds its daemon on other nodes. But /usr/bin there would hide the environment's
 * Python.
 */
static const char *launcher_name(const char *path)
{
    return path && strcmp(path_resolve(path_folder(path)), "/usr/bin") == 0 ? basename(path) : path;
}

static struct list strings_of(const struct plan *plan, const struct audit_options *options)
{
    const char *env = options->selective ? plan->request.env : NULL;
    const char *const fixed[AUDIT_ITEMS] = {
        [AUDIT_STAGED] = options->staged,
        [AUDIT_CURRENT] = plan->current,
        [AUDIT_OVERRIDE] = plan->request.env ? NULL : plan->into,
        [AUDIT_TRUSTED] = plan->trusted,
        [AUDIT_EVERYWHERE] = plan->audited ? "yes" : NULL,
        [AUDIT_PROBE] = options->probe,
        [AUDIT_MARKS] = options->marks,
        [AUDIT_PREFIX] = env,
        [AUDIT_STACK_LAUNCHER] = env ? plan->activation.stack_launcher : NULL,
        [AUDIT_HOST_LAUNCHER] = plan->activation.host_launcher,
        [AUDIT_LAUNCHER_NAME] = launcher_name(plan->activation.host_launcher),
    };
    struct list strings = {0};

    for (size_t i = 0; i < AUDIT_ITEMS; i++)
        list_add(&strings, fixed[i] ? fixed[i] : "");
    FOR_EACH (const struct program, program, &plan->programs)
        if (options->selective)
            list_add(&strings, arena_format("%c%s", AUDIT_APP, program->path));
    FOR_EACH (const struct choice, choice, &plan->choices)
        if (env && is_public(plan, choice))
            list_add(&strings, arena_format("%c%s", AUDIT_LIBRARY, choice->name));
    FOR_EACH (const char, path, &options->watched)
        list_add(&strings, arena_format("%c%s", AUDIT_WATCHED, path));
    list_add(&strings, "");
    return strings;
}

size_t audit_settings_encode(const struct plan *plan, const struct audit_options *options,
                             char *out, size_t limit)
{
    const struct list strings = strings_of(plan, options);
    size_t size = 0;

    FOR_EACH (const char, string, &strings) {
        const size_t length = strlen(string) + 1;
        if (length > limit - size)
            return FAIL(0, "the programs' paths pass the limit of %zu bytes in all", limit);
        memcpy(out + size, string, length);
        size += length;
    }
    return size;
}

const struct elf_file *audit_settings_module(struct plan *plan)
{
    const struct program *program = plan->programs.items[0];
    char *path = arena_alloc(PATH_MAX);
    const struct elf_file *module =
        libdir_find(LIBDIR_AUDIT, path) ? elf_file_open(path, NULL) : NULL;

    if (!module)
        findings_fail(&plan->findings, "no-helper", libdir_remedy());
    else if (module->machine != program->elf->machine)
        findings_add(
            &plan->findings, ERROR, "wrong-machine",
            plan->request.env
                ? "Run this on such a machine."
                : "Run this on such a machine; or apply with --skip-trial, and check there.",
            "%s is for %s, and cannot run here", program->path,
            elf_file_machine_name(program->elf->machine));
    else
        return module;
    return NULL;
}

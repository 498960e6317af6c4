/*
 * The override directory comes from --into, a program's RPATH or EESSI's variables, in that order.
 * An environment has none, and holds its injection itself unless --into says otherwise.
 * The trusted directory comes from --trusted, or from the list that is built into the loader.
 */
#include "inject/plan/passes.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "inject/common/path.h"
#include "inject/common/store_paths.h"

/* Best first. EESSI's `system` serves every compiler, whereas `system-GCC` serves only one. */
static const char *const override_patterns[] = {"*/rpath_overrides/*/system/lib", "*override*"};

/* Those that EESSI 2023.06, and 2025.06 and later, set aside for the site. */
static const char *const trusted_patterns[] = {"*/host_injections/*", "*/lib/override"};

static const char *first_match(const struct list *folders, const char *const *patterns,
                               size_t count)
{
    for (size_t i = 0; i < count; i++)
        FOR_EACH (const char, folder, folders)
            if (fnmatch(patterns[i], folder, 0) == 0)
                return folder;
    return NULL;
}

static const char *override_from_rpath(const struct program *program)
{
    const struct model_env env = {.loader = program->loader};
    const struct load_step *start = model_start(&env, program->elf, program->path);
    const struct object *object = start->objects.items[0];
    const char *named =
        first_match(object->folders, override_patterns, COUNT_OF(override_patterns));

    if (named || object->folders->count == 0)
        return named;
    const char *first = object->folders->items[0];
    const bool empty = path_is_folder(first) && path_matches(first, "*").count == 0;
    return empty || path_is_folder(store_folder(first)) ? first : NULL;
}

/* As get_rpath_override_dirs in EESSI's eb_hooks.py. */
static const char *override_from_eessi(void)
{
    const char *software = getenv("EESSI_SOFTWARE_PATH");
    const char *versions = software ? strstr(software, "versions") : NULL;

    if (!versions)
        return NULL;
    return arena_format("%.*shost_injections%s/rpath_overrides/OpenMPI/system/lib",
                        (int)(versions - software), software, versions + strlen("versions"));
}

static const char *find_override(const struct plan *plan)
{
    const char *into = plan->request.into ? plan->request.into : plan->request.env;

    FOR_EACH (const struct program, program, &plan->programs)
        into = into ? into : override_from_rpath(program);
    return into ? into : override_from_eessi();
}

static bool take_trusted(struct plan *plan, const struct loader *loader)
{
    const char *trusted = path_resolve(plan->request.trusted);
    bool listed = false;

    FOR_EACH (const char, folder, &loader->folders)
        listed |= strcmp(path_resolve(folder), trusted) == 0;
    if (!listed)
        return findings_add(&plan->findings, ERROR, "bad-directory",
                            arena_format("It trusts %s.", list_summary(&loader->folders)),
                            "%s is not a trusted directory of %s", trusted, loader->path);
    if (path_exists(path_join(trusted, "libc.so.6")))
        return findings_add(&plan->findings, ERROR, "bad-directory", "Leave --trusted out.",
                            "%s is where libc itself lies, and not for injections", trusted);
    plan->trusted = trusted;
    return true;
}

static bool find_trusted(struct plan *plan)
{
    const struct loader *loader = ((const struct program *)plan->programs.items[0])->loader;

    if (plan->request.trusted)
        return take_trusted(plan, loader);

    const char *folder =
        first_match(&loader->folders, trusted_patterns, COUNT_OF(trusted_patterns));
    if (folder && path_is_writable(path_resolve(folder)))
        plan->trusted = path_resolve(folder);
    else if (folder)
        findings_add(
            &plan->findings, NOTE, "eager",
            "Plan as the user who will apply. From EESSI 2025.06 on, point it at a directory of "
            "yours in the CernVM-FS configuration, with a variable such as "
            "EESSI_202506_LIB_OVERRIDE.",
            "the trusted directory %s is not writable, so what plugins need may have to "
            "load at the start",
            folder);
    return true;
}

bool directories_find(struct plan *plan)
{
    const char *into = find_override(plan);

    plan->into = into ? path_resolve(into) : NULL;
    plan->current = store_current(plan->into ? plan->into : "/");
    plan->audited |= !plan->into;
    if (plan->audited)
        return true;
    if (path_exists(plan->into) && !path_is_folder(plan->into))
        return findings_add(&plan->findings, ERROR, "bad-directory", "Give --into a directory.",
                            "%s is not a directory", plan->into);
    if (!find_trusted(plan))
        return false;
    /* If the two are the same directory, it is treated as the override directory only. */
    if (plan->trusted && strcmp(plan->trusted, plan->into) == 0)
        plan->trusted = NULL;
    return true;
}

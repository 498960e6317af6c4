/*
 * Follows the dependencies of each library that comes from the host. The stack's copy of a
 * dependency is kept if it is sufficient, since the stack's other libraries were built against it.
 */
#include "inject/plan/passes.h"

#include <string.h>

#include "inject/common/path.h"
#include "inject/loader/bind.h"

static struct choice *choice_for(struct plan *plan, const char *name)
{
    struct choice *choice = plan_choice(plan, name);

    if (choice)
        return choice;
    choice = ARENA_NEW(struct choice);
    choice->name = name;
    choice->family = family_of(name);
    FOR_EACH (const struct program, program, &plan->programs)
        choice->stack = choice->stack ? choice->stack : plan_stack_copy(program, name);
    return choice;
}

struct choice *choose_stack(struct plan *plan, const char *name, const char *why)
{
    struct choice *choice = choice_for(plan, name);

    if (!choice->why && !choice->stack)
        return NULL;
    if (list_add_new(&plan->choices, choice))
        choice->why = why;
    return choice;
}

struct choice *choose_host(struct plan *plan, const char *name, const struct object *host,
                           const char *why)
{
    struct choice *choice = choice_for(plan, name);

    list_add_new(&plan->choices, choice);
    if (choice->overruled || choice->side == FROM_HOST)
        return choice;
    choice->side = FROM_HOST;
    choice->host = host;
    choice->why = why;
    if (choice->family && choice->family->world)
        plan->mpi = choice->family;
    return choice;
}

static bool stack_has_alias(struct plan *plan, const char *soname)
{
    const struct list names = family_aliases(soname);

    FOR_EACH (const char, name, &names)
        if (choice_for(plan, name)->stack)
            return true;
    return false;
}

/* Whether this is an MPI that the stack expects the host to supply, as conda's external builds do.
 */
static bool is_external_mpi(struct plan *plan, const struct choice *choice)
{
    return choice->asked && choice->family && choice->family->world &&
           !stack_has_alias(plan, choice->name);
}

/*
 * Gives each alias of `soname` a stub, because programs that were not named may ask for it. Those
 * that the stack lacks get one only if a program asks for them, or with `external`.
 */
static void replace_everywhere(struct plan *plan, const char *soname, const struct object *host,
                               const char *why, bool external)
{
    const struct list names = family_aliases(soname);

    FOR_EACH (const char, name, &names) {
        const struct choice *known = choice_for(plan, name);
        const struct object *copy = known->stack;
        if (copy ? copy->elf == host->elf
                 : !known->asked && !external && !plan_is_requested(plan, name))
            continue;
        struct choice *choice = choose_host(
            plan, name, host, name == soname ? why : arena_format("the host calls it %s", soname));
        choice->in_override |= choice->side == FROM_HOST;
    }
}

static void take_siblings(struct plan *plan, const struct choice *leader)
{
    const char *folder = path_folder(leader->host->path);
    struct list files = family_files(leader->family->public, folder);
    const struct list internal = family_files(leader->family->internal, folder);
    const char *why = arena_format("%s moves as a set", leader->family->name);

    list_append(&files, &internal);
    FOR_EACH (const char, path, &files) {
        const struct elf_file *elf = elf_file_open(path, NULL);
        if (!elf || !elf->soname || strcmp(elf->soname, basename(path)) != 0)
            continue;
        const bool external =
            is_external_mpi(plan, leader) && family_matches(leader->family->public, elf->soname);
        if (!external && !stack_has_alias(plan, elf->soname))
            continue;
        const struct object *host = model_find(leader->host->step, elf->soname);
        if (!host)
            host = model_find(model_dlopen(leader->host->step, leader->host, path), path);
        if (host)
            replace_everywhere(plan, elf->soname, host, why, external);
    }
}

/* Why the host's copy is needed for `lookup`, or NULL if the stack's is sufficient. */
static const char *reason_to_take(struct plan *plan, const struct lookup *lookup)
{
    const struct choice *choice = choice_for(plan, lookup->name);
    const struct family *family = choice->family;

    if (map_get(&plan->offered, lookup->name))
        return "in the prefix";
    if (family && plan_has_moved(plan, family))
        return arena_format("%s moves as a set", family->name);
    if (!choice->stack)
        return "the stack has none";
    if (family && family->wanted && plan->mpi)
        return arena_format("the host's %s was built for it", plan->mpi->name);
    /* The stack's loader finds the host's file, which must not mix with the stack's family. */
    if (family && strcmp(path_resolve(choice->stack->path), path_resolve(lookup->found->path)) == 0)
        return "the stack has none of its own";

    FOR_EACH (const struct program, program, &plan->programs) {
        const struct object *copy = plan_stack_copy(program, lookup->name);
        const char *lack = copy ? bind_first_missing(lookup->requester->elf, lookup->name,
                                                     lookup->found->elf, copy->elf)
                                : NULL;
        if (lack && copy->elf != lookup->found->elf)
            return arena_format("the stack's lacks %s", lack);
    }
    return NULL;
}

static void decide(struct plan *plan, const struct lookup *lookup)
{
    const struct family *family = family_of(lookup->name);
    struct choice *choice = plan_choice(plan, lookup->name);

    if (choice && choice->side == FROM_HOST)
        return;
    const bool libc = family && family->libc, stays = libc || (choice && choice->overruled);
    const char *why = stays || !lookup->found ? NULL : reason_to_take(plan, lookup);
    if (why) {
        choice = choose_host(plan, lookup->name, lookup->found, why);
        choice->asked |= map_get(&plan->offered, lookup->name) != NULL;
        return;
    }
    choice = choose_stack(plan, lookup->name, libc ? "libc stays" : "the stack's will do");
    if (choice)
        choice->host = lookup->found;
}

/* Adds the plugins that work on the host to `users`. */
static void add_plugins(struct plan *plan, const struct object *opener, struct list *users)
{
    struct list paths = family_plugins(opener->elf->soname, opener->path);
    const struct list strays = family_stray_plugins(opener->elf->soname, opener->path);

    if (plan->request.root) /* a container has only what is mounted */
        list_append(&paths, &strays);
    FOR_EACH (const char, path, &paths) {
        struct load_step *step = model_dlopen(opener->step, opener, path);
        const struct elf_file *plugin = elf_file_open(path, NULL);
        map_put(&plan->host_plugins, plugin ? plugin->path : path, step);
        if (bind_succeeds(step))
            list_add_new(users, model_find(step, path));
    }
}

static bool shim_libfabric(struct plan *plan)
{
    struct choice *choice = choose_stack(plan, FAMILY_SHIMMED, "behind the shim");

    if (!choice)
        return findings_add(&plan->findings, ERROR, "unused",
                            "Name a program that uses it, or the host's libfabric too.",
                            "--shim: nothing here loads %s", FAMILY_SHIMMED);
    choice->shimmed = choice->in_override = choice->asked = true;
    choice->named = !choice->overruled;
    FOR_EACH (const char, name, &plan->shim->elf->needed)
        choose_stack(plan, name, "libc stays");
    return true;
}

/* Adds the aliases and siblings of each new FROM_HOST choice. Returns whether there was one. */
static bool follow_choices(struct plan *plan, struct list *followed, struct list *users)
{
    const size_t before = followed->count;

    FOR_EACH (const struct choice, choice, &plan->choices) {
        if (choice->side != FROM_HOST || !list_add_new(followed, choice))
            continue;
        list_add_new(users, choice->host);
        if (choice->asked)
            replace_everywhere(plan, choice->name, choice->host, choice->why,
                               is_external_mpi(plan, choice));
        if (choice->family)
            take_siblings(plan, choice);
    }
    return followed->count > before;
}

bool choose_the_rest(struct plan *plan)
{
    struct list followed = {0}, users = {0}, elf_files = {0};

    for (size_t done = 0; follow_choices(plan, &followed, &users) || done < users.count;) {
        const struct object *user = done < users.count ? users.items[done++] : NULL;
        if (!user || !list_add_new(&elf_files, user->elf))
            continue;
        FOR_EACH (const struct lookup, lookup, &user->lookups)
            decide(plan, lookup);
        const struct list opened = family_opened_by_name(user->elf);
        FOR_EACH (const char, name, &opened)
            decide(plan, model_dlopen(user->step, user, name)->lookups.items[0]);
        add_plugins(plan, user, &users);
    }
    return !plan->shim || shim_libfabric(plan);
}

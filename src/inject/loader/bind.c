/*
 * Finds the versions and symbols that the loader would fail to bind. It follows the rules of
 * glibc's elf/dl-version.c and elf/dl-lookup.c, as if every symbol were bound at once.
 */
#include "inject/loader/bind.h"

#include <string.h>

static struct bind_fault *add_fault(struct list *faults, enum bind_fault_kind kind,
                                    const struct object *object, const struct object *provider)
{
    FOR_EACH (struct bind_fault, fault, faults)
        if (kind != FAULT_LIBRARY && fault->kind == kind && fault->object == object &&
            fault->provider == provider)
            return fault;

    struct bind_fault *fault = ARENA_NEW(struct bind_fault);
    *fault = (struct bind_fault){.kind = kind, .object = object, .provider = provider};
    list_add(faults, fault);
    return fault;
}

static void check_libraries(const struct load_step *step, struct list *faults)
{
    FOR_EACH (const struct lookup, lookup, &step->lookups) {
        if (lookup->found)
            continue;
        struct bind_fault *fault = add_fault(faults, FAULT_LIBRARY, lookup->requester, NULL);
        list_add(&fault->names, lookup->name);
        fault->problem = lookup->problem;
    }
}

/* Returns false if a version is missing. */
static bool check_versions(const struct object *object, struct list *faults)
{
    bool complete = true;

    FOR_EACH (const struct version_need, need, &object->elf->version_needs) {
        const struct object *provider = model_find(object->step, need->library);
        if (!provider || need->weak || list_has_text(&provider->elf->versions, need->version))
            continue;
        const bool has_some = provider->elf->versions.count > 0;
        const enum bind_fault_kind kind = has_some ? FAULT_VERSION : FAULT_NO_VERSIONS;
        list_add(&add_fault(faults, kind, object, provider)->names, need->version);
        complete &= !has_some;
    }
    return complete;
}

static const struct symbol *find_definition(const struct load_step *step,
                                            const struct symbol *wanted,
                                            const struct object **provider)
{
    for (; step; step = step->parent)
        FOR_EACH (const struct object, object, &step->objects) {
            const struct symbol *symbol = elf_file_find(object->elf, wanted);
            *provider = object;
            if (symbol)
                return symbol;
        }
    return NULL;
}

static void check_symbols(const struct object *object, struct list *faults)
{
    FOR_EACH (const struct symbol, wanted, &object->elf->imports) {
        const struct object *provider = NULL;
        if (wanted->weak)
            continue;
        const struct symbol *symbol = find_definition(object->step, wanted, &provider);
        if (!symbol)
            list_add(&add_fault(faults, FAULT_SYMBOL, object, NULL)->names, wanted->name);
        else if (wanted->copied && symbol->size > wanted->size)
            list_add(&add_fault(faults, FAULT_SIZE, object, provider)->names, wanted->name);
    }
}

const struct list *bind_step(struct load_step *step)
{
    if (step->faults)
        return step->faults;
    step->faults = ARENA_NEW(struct list);
    check_libraries(step, step->faults);

    const bool all_found = step->faults->count == 0;
    FOR_EACH (const struct object, object, &step->objects)
        if (check_versions(object, step->faults) && all_found)
            check_symbols(object, step->faults);
    return step->faults;
}

bool bind_succeeds(struct load_step *step)
{
    FOR_EACH (const struct bind_fault, fault, bind_step(step))
        if (fault->kind != FAULT_NO_VERSIONS)
            return false;
    return true;
}

const char *bind_first_missing(const struct elf_file *user, const char *name,
                               const struct elf_file *usual, const struct elf_file *other)
{
    FOR_EACH (const struct version_need, need, &user->version_needs)
        if (!need->weak && strcmp(need->library, name) == 0 &&
            !list_has_text(&other->versions, need->version))
            return need->version;
    FOR_EACH (const struct symbol, symbol, &user->imports) {
        const bool from_there = symbol->library ? strcmp(symbol->library, name) == 0
                                                : usual && elf_file_find(usual, symbol);
        if (from_there && !symbol->weak && !elf_file_find(other, symbol))
            return symbol->name;
    }
    return NULL;
}

/*
 * Makes the stack's loader agree with the choices. Each round lays the pieces out, loads every
 * program and plugin in the model, and mends each search that missed by the lightest means that is
 * left:
 *
 *   1. a stub in a directory that the search passed, which costs nothing until it is needed;
 *   2. a seat as passenger of a library further up, which then loads it ahead of the search.
 *
 * Mending only ever adds, so the rounds end. What still misses then is for judge.c to report.
 */
#include <string.h>

#include "inject/bind.h"
#include "inject/path.h"
#include "inject/plan.h"
#include "inject/store.h"

static bool is_from_stack(const struct plan *plan, const struct object *object)
{
    const struct choice *choice = plan_choice(plan, object->image->soname);

    if (choice && choice->side == FROM_HOST && choice->host->image == object->image)
        return false;
    return !object->image->piece && !map_get(&plan->host_plugins, object->image->path);
}

/* Whether this is a carrier's search for the library that it stands for. */
static bool seeks_real_library(const struct lookup *lookup)
{
    const struct piece *piece = lookup->requester->image->piece;

    return piece && piece->kind == PIECE_CARRIER &&
           strcmp(lookup->name, piece->image.needed.items[piece->choice->shimmed]) == 0;
}

static bool misses(const struct plan *plan, const struct program *program,
                   const struct lookup *lookup)
{
    const struct image *found = lookup->found ? lookup->found->image : NULL;

    if (seeks_real_library(lookup)) {
        const struct choice *carried = lookup->requester->image->piece->choice;
        const struct object *own = plan_stack_copy(program, carried->name);
        return !found || (own && found != own->image);
    }

    const struct choice *choice = plan_choice(plan, lookup->name);
    if (!choice || (found && found->piece))
        return false;
    if (choice->shimmed)
        return true;
    if (choice->side == FROM_HOST)
        return found != choice->host->image;
    if (is_from_stack(plan, lookup->requester))
        return false;
    return !found ||
           (choice->host && found == choice->host->image && found != choice->stack->image);
}

const struct lookup *deliver_first_miss(const struct plan *plan, const struct program *program,
                                        const struct step *step)
{
    FOR_EACH (const struct lookup, lookup, &step->lookups)
        if (misses(plan, program, lookup))
            return lookup;
    return NULL;
}

bool deliver_worked_before(const struct plan *plan, const struct program *program,
                           const struct step *step)
{
    const struct lookup *opening = step->lookups.items[0];
    const struct image *plugin = image_open(step->path, NULL);

    if (opening->found && opening->found->image->piece)
        return true;
    if (!plugin)
        return false;
    struct step *on_host = plan_on_host(plan, step);
    if (on_host)
        return bind_succeeds(on_host);
    FOR_EACH (struct step, before, &program->before)
        if (before->parent && image_open(before->path, NULL) == plugin)
            return bind_succeeds(before);
    return false;
}

static bool raise_flag(bool *flag)
{
    const bool was = *flag;

    *flag = true;
    return !was;
}

/* The name may be another injection's, or the site's. */
static bool trusted_has_room(const struct plan *plan, const struct choice *choice)
{
    const char *path = plan->trusted ? path_join(plan->trusted, choice->name) : NULL;

    return path && (!path_exists(path) || store_owns(plan->into, path));
}

static bool add_stub(const struct plan *plan, struct choice *choice, const struct lookup *miss)
{
    const bool replaces = choice->side == FROM_HOST || choice->shimmed;
    const bool for_plugin = miss->requester->step->parent != NULL;
    bool added = false;

    if (choice->family && choice->family->libc)
        return false;
    if (plan->audited)
        return raise_flag(replaces ? &choice->in_into : &choice->in_trusted);
    if (replaces && miss->passed_into)
        added = raise_flag(&choice->in_into);
    /* Both, if it can be: a program such as Python has no override directory in its RPATH. */
    if (for_plugin && miss->passed_trusted && trusted_has_room(plan, choice))
        added |= raise_flag(&choice->in_trusted);
    return added;
}

static bool seat(struct choice *carrier, struct choice *passenger)
{
    return carrier != passenger && list_add_new(&carrier->passengers, passenger);
}

/* A Fortran program may reach its MPI only through a sibling, so the siblings carry it too. */
static bool make_carriers(struct plan *plan, const struct object *object, struct choice *passenger)
{
    const struct family *family = family_of(object->name);
    const struct list siblings =
        family_files(family ? family->public : NULL, path_folder(object->path));
    struct list names = {0};
    bool seated = false;

    list_add(&names, object->name);
    FOR_EACH (const char, path, &siblings) {
        const struct image *image = image_open(path, NULL);
        if (image && image->soname)
            list_add_new_text(&names, image->soname);
    }
    FOR_EACH (const char, name, &names) {
        struct choice *carrier = choose_stack(plan, name, "");
        if (!carrier || carrier->side != FROM_STACK || !seat(carrier, passenger))
            continue;
        carrier->in_into = seated = true;
    }
    return seated;
}

static bool add_passenger(struct plan *plan, struct choice *passenger, const struct lookup *miss)
{
    for (const struct object *object = miss->requester; object->parent; object = object->parent) {
        const struct piece *piece = object->image->piece;
        struct choice *choice = piece ? piece->choice : plan_choice(plan, object->image->soname);
        if (object->opened && !piece)
            continue;
        /* What a piece has loaded is served by that piece, and may go by a development name. */
        if (!piece && object->parent->image->piece && is_from_stack(plan, object))
            continue;
        if (choice && choice->side == FROM_HOST && seat(choice, passenger))
            return true;
        const bool in_reach = piece ? piece->kind == PIECE_CARRIER : object->passed_into;
        if (!in_reach || (choice && choice->side == FROM_HOST))
            continue;
        if (make_carriers(plan, piece ? piece->source : object, passenger))
            return true;
    }
    return false;
}

static bool mend(struct plan *plan, const struct lookup *miss)
{
    if (seeks_real_library(miss))
        return raise_flag(&miss->requester->image->piece->choice->pinned);

    struct choice *choice = plan_choice(plan, miss->name);
    if (choice->side == FROM_STACK && !choice->shimmed && miss->requester->image->piece)
        return raise_flag(&choice->pinned);
    return add_stub(plan, choice, miss) || add_passenger(plan, choice, miss);
}

static bool is_loaded(const struct step *start, const struct piece *piece)
{
    FOR_EACH (const struct object, object, &start->objects)
        if (object->image == &piece->image)
            return true;
    return false;
}

/* Adds the plugins, and then each stub that this program leaves for others, with its plugins. */
static void open_the_rest(const struct plan *plan, struct program *program)
{
    const struct step *start = program->after.items[0];

    plan_open_plugins(&program->after, 0);
    const size_t first_spare = program->after.count;
    FOR_EACH (const struct piece, piece, &plan->pieces) {
        if (!piece->in_into || is_loaded(start, piece))
            continue;
        struct step *step = process_open(start, start->objects.items[0], piece->image.path);
        step->spare = true;
        list_add(&program->after, step);
    }
    plan_open_plugins(&program->after, first_spare);
}

/* A plugin that did not load before gets help only with a library that was asked for. */
static bool is_worth_mending(const struct plan *plan, const struct program *program,
                             const struct step *step, const struct lookup *miss)
{
    if (deliver_worked_before(plan, program, step))
        return true;
    if (plan_on_host(plan, step))
        return false;
    const struct choice *choice = plan_choice(plan, miss->name);
    return choice && choice->in_into;
}

/* One miss causes others after it, so only the first of a step is mended in a round. */
static bool mend_program(struct plan *plan, struct program *program)
{
    struct step *start = process_start(layout_world(plan, program), program->image, program->path);
    const struct lookup *miss = deliver_first_miss(plan, program, start);
    struct list tried = {0};
    bool mended = false;

    program->after = (struct list){0};
    list_add(&program->after, start);
    if (miss)
        return mend(plan, miss);
    open_the_rest(plan, program);
    FOR_EACH (const struct step, step, &program->after) {
        miss = deliver_first_miss(plan, program, step);
        if (!miss || !is_worth_mending(plan, program, step, miss))
            continue;
        /* A second remedy for one name must wait until the first has been seen to fail. */
        if (!list_has_text(&tried, miss->name) && mend(plan, miss))
            mended = list_add_new_text(&tried, miss->name);
    }
    return mended;
}

void deliver(struct plan *plan)
{
    FOR_EACH (struct choice, choice, &plan->choices)
        choice->in_trusted = choice->overruled && choice->side == FROM_HOST && !choice->stack &&
                             trusted_has_room(plan, choice);

    for (bool mended = true; mended;) {
        mended = false;
        layout_pieces(plan);
        FOR_EACH (struct program, program, &plan->programs)
            mended = mended || mend_program(plan, program);
    }
}

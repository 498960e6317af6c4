/*
 * Works out the files that an injection makes. A stub needs the real library and all that this
 * needs in turn, so that they are loaded before the real library's own search could find another
 * copy.
 */
#include <string.h>

#include "inject/path.h"
#include "inject/plan.h"
#include "inject/store.h"

const char *layout_path(const struct plan *plan, const struct piece *piece)
{
    return store_file(plan->current, piece->name);
}

static struct piece *piece_named(struct plan *plan, const char *name, enum piece_kind kind,
                                 struct choice *choice, const struct object *source)
{
    FOR_EACH (struct piece, piece, &plan->pieces)
        if (strcmp(piece->name, name) == 0)
            return piece;

    struct piece *piece = ARENA_NEW(struct piece);
    *piece = (struct piece){.name = name, .kind = kind, .choice = choice, .source = source};
    list_add(&plan->pieces, piece);
    return piece;
}

/* Whether loading the real file would not be enough to answer to its name. */
static bool needs_a_stub(const struct choice *choice)
{
    const char *soname = plan_chosen(choice)->image->soname;

    if (choice->shimmed)
        return true;
    return choice->side == FROM_HOST && !strchr(choice->name, '/') &&
           (!soname || strcmp(soname, choice->name) != 0);
}

/* A library that is also opened as a plugin, by its own path, would be loaded beside its copy. */
static bool is_copied(const struct plan *plan, const struct choice *choice)
{
    return plan->request.copy && choice->side == FROM_HOST && !strchr(choice->name, '/') &&
           !map_get(&plan->host_plugins, choice->host->image->path);
}

static struct piece *copy_of(struct plan *plan, struct choice *choice)
{
    struct choice *own = plan_choice(plan, choice->host->image->soname);

    if (own && own->side == FROM_HOST && own->host->image == choice->host->image)
        choice = own;
    const char *name = needs_a_stub(choice) ? arena_format("%s.real", choice->name) : choice->name;
    return piece_named(plan, name, PIECE_COPY, choice, choice->host);
}

/* The piece that answers to the choice's name. */
static struct piece *front_of(struct plan *plan, struct choice *choice)
{
    const bool carries = choice->side == FROM_STACK && choice->in_into;

    if (is_copied(plan, choice) && !needs_a_stub(choice))
        return copy_of(plan, choice);
    return piece_named(plan, choice->name, carries ? PIECE_CARRIER : PIECE_STUB, choice,
                       plan_chosen(choice));
}

static const char *host_file(struct plan *plan, struct choice *choice)
{
    return is_copied(plan, choice) ? layout_path(plan, copy_of(plan, choice))
                                   : path_absolute(choice->host->path);
}

/* How a piece names the library that it stands for, since it has taken that one's name. */
static const char *real_file(struct plan *plan, const struct piece *piece)
{
    const struct choice *choice = piece->choice;
    const char *version = strstr(choice->name, ".so.");

    if (choice->side == FROM_HOST)
        return host_file(plan, piece->choice);
    if (piece->kind != PIECE_CARRIER || choice->pinned || !version)
        return path_absolute(choice->stack->path);
    /* The link for developers, libmpi.so, lets each program's RPATH pick its own version. */
    return arena_format("%.*s.so", (int)(version - choice->name), choice->name);
}

/* How a piece names any other library. */
static const char *reference_to(struct plan *plan, struct choice *choice)
{
    if (needs_a_stub(choice))
        return layout_path(plan, front_of(plan, choice));
    if (choice->side == FROM_HOST)
        return host_file(plan, choice);
    return choice->pinned ? path_absolute(choice->stack->path) : choice->name;
}

static bool is_always_loaded(const struct choice *choice)
{
    return choice->side == FROM_STACK && choice->family && choice->family->libc &&
           (strcmp(choice->name, "libc.so.6") == 0 || strncmp(choice->name, "ld", 2) == 0);
}

static void add_needs(const struct plan *plan, const struct image *image, struct list *choices)
{
    FOR_EACH (const char, name, &image->needed) {
        const struct choice *choice = plan_choice(plan, name);
        if (choice && !is_always_loaded(choice))
            list_add_new(choices, choice);
    }
}

/* What must be loaded with a piece, nearest first. */
static struct list company_of(struct plan *plan, const struct piece *piece)
{
    struct list choices = {0}, names = {0};

    list_add(&choices, piece->choice);
    if (piece->choice->shimmed)
        add_needs(plan, plan->shim->image, &choices);
    FOR_EACH (struct choice, choice, &choices) {
        const bool own = choice == piece->choice;
        if (!own)
            list_add_new_text(&names, reference_to(plan, choice));
        if (choice->side == FROM_STACK && !own)
            continue;
        if (choice->side == FROM_HOST)
            add_needs(plan, choice->host->image, &choices);
        FOR_EACH (const struct choice, passenger, &choice->passengers)
            list_add_new(&choices, passenger);
    }
    return names;
}

static bool share_a_symbol(const struct image *first, const struct image *second)
{
    FOR_EACH (const struct symbol, symbol, &first->exports)
        if (symbol->name[0] != '_' && symbol->size > 0 && image_find(second, symbol))
            return true;
    return false;
}

/* A library whose symbols this one overrides today, by coming first: libc, or a serial dummy MPI.
 */
static const struct object *find_rival(const struct plan *plan, const struct choice *choice)
{
    FOR_EACH (const struct program, program, &plan->programs) {
        const struct step *start = program->before.items[0];
        const struct object *own = process_find(start, choice->name);
        bool later = false;
        FOR_EACH (const struct object, object, &start->objects) {
            const bool related = choice->family && family_of(object->name) == choice->family;
            if (later && !related && share_a_symbol(plan_chosen(choice)->image, object->image))
                return object;
            later |= object == own;
        }
    }
    return NULL;
}

/* Behind a stub, a library comes later in the search for symbols; but not as the stub's filtee. */
static bool must_keep_its_place(const struct plan *plan, struct choice *choice)
{
    const struct object *libc = plan_stack_copy(plan->programs.items[0], "libc.so.6");

    if (!choice->rival_known)
        choice->rival = find_rival(plan, choice);
    choice->rival_known = true;
    /* Under glibc 2.17 a program would read a filtee's data wrongly. */
    return choice->rival && libc && list_has_text(&libc->image->versions, "GLIBC_2.28");
}

static void shape_stub(struct plan *plan, struct piece *piece)
{
    const struct image *real = piece->source->image;
    const char *file = real_file(plan, piece);
    const struct list company = company_of(plan, piece);
    struct image *image = &piece->image;

    *image = (struct image){.machine = real->machine,
                            .flags = real->flags,
                            .soname = piece->name,
                            .versions = real->versions};
    if (piece->choice->shimmed) {
        const struct piece *shim =
            piece_named(plan, plan->shim->name, PIECE_SHIM, NULL, plan->shim);
        list_add(&image->needed, layout_path(plan, shim));
    } else if (must_keep_its_place(plan, piece->choice)) {
        image->filtee = file;
    }
    list_add(&image->needed, file);
    list_append(&image->needed, &company);
}

/* The copy loses its RPATH, which would lead into the host's directories, and uses the program's.
 */
static void shape_copy(struct plan *plan, struct piece *piece)
{
    const struct image *real = piece->source->image;
    const struct list company = company_of(plan, piece);
    struct image *image = &piece->image;

    FOR_EACH (const char, name, &company)
        if (!list_has_text(&real->needed, name))
            list_add(&piece->added, name);
    *image = *real;
    image->rpath = image->runpath = NULL;
    image->needed = (struct list){0};
    list_append(&image->needed, &piece->added);
    list_append(&image->needed, &real->needed);
}

void layout_pieces(struct plan *plan)
{
    plan->pieces = (struct list){0};
    FOR_EACH (struct choice, choice, &plan->choices) {
        if (!choice->in_into && !choice->in_trusted)
            continue;
        struct piece *piece = front_of(plan, choice);
        piece->in_into = choice->in_into || plan->audited;
        piece->in_trusted = choice->in_trusted && plan->trusted;
    }
    /* Shaping one piece may add others. */
    FOR_EACH (struct piece, piece, &plan->pieces) {
        if (piece->kind == PIECE_SHIM)
            piece->image = *piece->source->image;
        else if (piece->kind == PIECE_COPY)
            shape_copy(plan, piece);
        else
            shape_stub(plan, piece);
        piece->image.path = layout_path(plan, piece);
        piece->image.piece = piece;
    }
}

/* So that the plan holds whether or not the stack's mpirun sets LD_LIBRARY_PATH. */
static void add_shadows(const struct plan *plan, const struct program *program, struct world *world)
{
    const char *exported = plan_exported_folder(program);

    FOR_EACH (const struct choice, choice, &plan->choices)
        if (exported && (choice->side == FROM_HOST || choice->shimmed))
            map_put(&world->shadows, choice->name, path_join(exported, choice->name));
}

const struct world *layout_world(const struct plan *plan, const struct program *program)
{
    struct world *world = ARENA_NEW(struct world);

    world->loader = program->loader;
    world->hidden = plan->into ? store_folder(plan->into) : NULL;
    world->into = plan->audited ? NULL : plan->into;
    world->trusted = plan->trusted;
    add_shadows(plan, program, world);
    FOR_EACH (const struct piece, piece, &plan->pieces) {
        map_put(&world->planned, piece->image.path, &piece->image);
        if (piece->in_into && plan->audited)
            map_put(&world->redirected, piece->name, piece->image.path);
        else if (piece->in_into)
            map_put(&world->planned, path_join(plan->into, piece->name), &piece->image);
        if (piece->in_trusted)
            map_put(&world->planned, path_join(plan->trusted, piece->name), &piece->image);
    }
    return world;
}

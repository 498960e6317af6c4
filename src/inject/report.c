/* Describes a plan in JSON: a tree of libraries for each program, and the files to make. */
#include "inject/report.h"

#include "inject/bind.h"
#include "inject/manifest.h"
#include "inject/path.h"

/* A library is shown once, under the first that needs it. */
struct tree {
    const struct plan *plan;
    const struct program *program;
    struct list shown;   /* struct image */
    struct list pending; /* struct node */
};

struct node {
    const struct object *object;
    const struct step *step;
    json_t *json;
};

json_t *report_findings(const char *into, const struct list *findings)
{
    return json_pack("{sb so so}", "ok", findings_ok(findings), "into", findings_text(into),
                     "findings", findings_to_json(findings));
}

static const char *kind_name(const struct piece *piece)
{
    static const char *const names[] = {[PIECE_STUB] = "stub",
                                        [PIECE_CARRIER] = "carrier",
                                        [PIECE_COPY] = "copy",
                                        [PIECE_SHIM] = "shim"};

    return piece ? names[piece->kind] : NULL;
}

/* What a stub leads to. */
static const struct object *behind(const struct object *object)
{
    if (plan_real(object))
        return object;

    const struct lookup *lookup = object->lookups.items[object->image->piece->choice->shimmed];
    return lookup->found ? lookup->found : object;
}

static const char *reason(const struct choice *choice)
{
    struct list names = {0};

    if (!choice || choice->side == FROM_HOST || !choice->in_into || choice->shimmed)
        return choice ? choice->why : NULL;
    FOR_EACH (const struct choice, passenger, &choice->passengers)
        list_add(&names, passenger->name);
    return arena_format("brings %s", list_summary(&names));
}

static json_t *add_node(struct tree *tree, json_t *array, const struct object *object,
                        const struct step *step)
{
    struct node *node = ARENA_NEW(struct node);
    const struct object *real = plan_real(object) ? plan_real(object) : object;

    *node = (struct node){object, step,
                          json_pack("{so s[] s[]}", "path",
                                    findings_text(path_absolute(real->path)), "needs", "plugins")};
    json_array_append_new(array, node->json);
    list_add(&tree->pending, node);
    return node->json;
}

static void add_library(struct tree *tree, const struct node *user, const char *name)
{
    const struct object *front = process_find(user->step, name);
    const struct object *object = front ? behind(front) : NULL;
    const struct choice *choice = plan_choice(tree->plan, name);

    if (!object || !list_add_new(&tree->shown, object->image))
        return;
    /* In a plan that fails, a search may end elsewhere than was chosen. */
    const bool from_host = choice && choice->side == FROM_HOST &&
                           (object->image->piece || object->image == choice->host->image);
    const struct piece *via = object->image->piece ? object->image->piece : front->image->piece;
    json_object_update_new(add_node(tree, json_object_get(user->json, "needs"), object, user->step),
                           json_pack("{so ss so ss? sb sb}", "name", findings_text(name), "from",
                                     from_host ? "host" : "stack", "why",
                                     findings_text(reason(choice)), "via", kind_name(via), "shim",
                                     choice && choice->shimmed, "on_demand",
                                     object->step->parent != NULL));
}

static void add_plugins(struct tree *tree, const struct node *opener)
{
    FOR_EACH (struct step, step, &tree->program->after) {
        const struct lookup *opening = step->parent ? step->lookups.items[0] : NULL;
        if (!opening || step->spare || !opening->found ||
            opening->requester->image != opener->object->image)
            continue;
        json_object_update_new(
            add_node(tree, json_object_get(opener->json, "plugins"), opening->found, step),
            json_pack("{so sb}", "name", findings_text(path_base(step->path)), "loads",
                      bind_succeeds(step)));
    }
}

static void add_program(const struct plan *plan, const struct program *program, json_t *programs)
{
    const struct step *start = program->after.items[0];
    struct tree tree = {.plan = plan, .program = program};
    struct list openers = {0};

    json_object_set_new(add_node(&tree, programs, start->objects.items[0], start), "loader",
                        findings_text(program->loader->path));
    list_add(&tree.shown, program->loader->image);
    FOR_EACH (const struct node, node, &tree.pending) {
        const struct object *real = plan_real(node->object);
        if (!real)
            continue;
        FOR_EACH (const char, name, &real->image->needed)
            add_library(&tree, node, name);
        if (list_add_new(&openers, real->image))
            add_plugins(&tree, node);
    }
}

static json_t *piece_to_json(const struct piece *piece)
{
    return json_pack("{so ss so sb sb so}", "name", findings_text(piece->name), "kind",
                     kind_name(piece), "for", findings_text(path_absolute(piece->source->path)),
                     "override", piece->in_into, "trusted", piece->in_trusted, "needs",
                     manifest_strings(&piece->image.needed));
}

json_t *report_plan(const struct plan *plan)
{
    json_t *report = report_findings(plan->audited ? NULL : plan->into, &plan->findings);
    json_t *programs = json_array(), *files = json_array();

    FOR_EACH (const struct program, program, &plan->programs)
        if (program->after.count > 0)
            add_program(plan, program, programs);
    FOR_EACH (const struct piece, piece, &plan->pieces)
        json_array_append_new(files, piece_to_json(piece));
    json_object_update_new(report,
                           json_pack("{ss so so so}", "mode", plan->request.copy ? "copy" : "stub",
                                     "trusted", findings_text(plan_trusted_in_use(plan)),
                                     "programs", programs, "files", files));
    return report;
}

/* Describes a plan in JSON: a tree of libraries for each program, and the files to make. */
#include "inject/report.h"

#include "inject/common/path.h"
#include "inject/install/activation.h"
#include "inject/loader/bind.h"

/* A library is shown once, under the first that needs it. */
struct report_tree {
    const struct plan *plan;
    const struct program *program;
    struct list shown;   /* struct elf_file */
    struct list pending; /* struct report_node */
};

struct report_node {
    const struct object *object;
    const struct load_step *step;
    json_t *json;
};

json_t *report_findings(const char *into, const struct list *findings)
{
    return json_pack("{sb so so}", "ok", findings_ok(findings), "into", json_safe_string(into),
                     "findings", findings_to_json(findings));
}

static const char *kind_name(const struct planned_file *file)
{
    static const char *const names[] = {[PLANNED_STUB] = "stub",
                                        [PLANNED_WRAPPER] = "carrier",
                                        [PLANNED_COPY] = "copy",
                                        [PLANNED_SHIM] = "shim"};

    return file ? names[file->kind] : NULL;
}

/* The real library behind a stub. Any other object is returned as it is. */
static const struct object *behind(const struct object *object)
{
    if (plan_real(object))
        return object;

    const struct lookup *lookup = object->lookups.items[plan_file_of(object)->choice->shimmed];
    return lookup->found ? lookup->found : object;
}

static const char *reason(const struct choice *choice)
{
    struct list names = {0};

    if (!choice || choice->side == FROM_HOST || !choice->in_override || choice->shimmed)
        return choice ? choice->why : NULL;
    FOR_EACH (const struct choice, preload, &choice->preloads)
        list_add(&names, preload->name);
    return arena_format("brings %s", list_summary(&names));
}

static json_t *add_node(struct report_tree *tree, json_t *array, const struct object *object,
                        const struct load_step *step)
{
    struct report_node *node = ARENA_NEW(struct report_node);
    const struct object *real = plan_real(object) ? plan_real(object) : object;

    *node = (struct report_node){object, step,
                                 json_pack("{so s[] s[]}", "path",
                                           json_safe_string(path_absolute(real->path)), "needs",
                                           "plugins")};
    json_array_append_new(array, node->json);
    list_add(&tree->pending, node);
    return node->json;
}

static void add_library(struct report_tree *tree, const struct report_node *user, const char *name)
{
    const struct object *front = model_find(user->step, name);
    const struct object *object = front ? behind(front) : NULL;
    const struct choice *choice = plan_choice(tree->plan, name);

    if (!object || !list_add_new(&tree->shown, object->elf))
        return;
    /* In a plan that fails, a lookup may have found another copy than the chosen one. */
    const bool from_host = choice && choice->side == FROM_HOST &&
                           (plan_file_of(object) || object->elf == choice->host->elf);
    const struct planned_file *via =
        plan_file_of(object) ? plan_file_of(object) : plan_file_of(front);
    json_object_update_new(add_node(tree, json_object_get(user->json, "needs"), object, user->step),
                           json_pack("{so ss so ss? sb sb}", "name", json_safe_string(name), "from",
                                     from_host ? "host" : "stack", "why",
                                     json_safe_string(reason(choice)), "via", kind_name(via),
                                     "shim", choice && choice->shimmed, "on_demand",
                                     object->step->parent != NULL));
}

static void add_plugins(struct report_tree *tree, const struct report_node *opener)
{
    FOR_EACH (struct load_step, step, &tree->program->after) {
        const struct lookup *opening = step->parent ? step->lookups.items[0] : NULL;
        if (!opening || step->hypothetical || !opening->found ||
            opening->requester->elf != opener->object->elf)
            continue;
        /* One that is opened by name, as Intel MPI's libfabric is, comes from either side. */
        if (!strchr(opening->name, '/'))
            add_library(tree, &(struct report_node){opener->object, step, opener->json},
                        opening->name);
        else
            json_object_update_new(
                add_node(tree, json_object_get(opener->json, "plugins"), opening->found, step),
                json_pack("{so sb}", "name", json_safe_string(basename(step->path)), "loads",
                          bind_succeeds(step)));
    }
}

static void add_program(const struct plan *plan, const struct program *program, json_t *programs)
{
    const struct load_step *start = program->after.items[0];
    struct report_tree tree = {.plan = plan, .program = program};
    struct list openers = {0};

    json_object_set_new(add_node(&tree, programs, start->objects.items[0], start), "loader",
                        json_safe_string(program->loader->path));
    list_add(&tree.shown, program->loader->elf);
    FOR_EACH (const struct report_node, node, &tree.pending) {
        const struct object *real = plan_real(node->object);
        if (!real)
            continue;
        FOR_EACH (const char, name, &real->elf->needed)
            add_library(&tree, node, name);
        if (list_add_new(&openers, real->elf))
            add_plugins(&tree, node);
    }
}

static json_t *file_to_json(const struct planned_file *file)
{
    return json_pack("{so ss so sb sb so}", "name", json_safe_string(file->name), "kind",
                     kind_name(file), "for", json_safe_string(path_absolute(file->source->path)),
                     "override", file->in_override, "trusted", file->in_trusted, "needs",
                     json_safe_strings(&file->elf.needed));
}

static json_t *activation_to_json(const struct plan *plan)
{
    if (!plan->request.env || !plan_is_installable(plan) || !findings_ok(&plan->findings))
        return json_null();
    return json_pack("{so so so so}", "env", json_safe_string(plan->request.env), "script",
                     json_safe_string(path_join(plan->into, ACTIVATION_SCRIPT ".sh")), "modulefile",
                     json_safe_string(path_join(plan->into, ACTIVATION_MODULEFILE)), "launcher",
                     json_safe_string(plan->activation.host_launcher));
}

json_t *report_plan(const struct plan *plan)
{
    json_t *report =
        report_findings(plan_is_installable(plan) ? plan->into : NULL, &plan->findings);
    json_t *programs = json_array(), *files = json_array();

    FOR_EACH (const struct program, program, &plan->programs)
        if (program->after.count > 0)
            add_program(plan, program, programs);
    FOR_EACH (const struct planned_file, file, &plan->files)
        json_array_append_new(files, file_to_json(file));
    json_object_update_new(report,
                           json_pack("{ss so so so}", "mode", plan->request.copy ? "copy" : "stub",
                                     "trusted", json_safe_string(plan_trusted_in_use(plan)),
                                     "programs", programs, "files", files));
    json_object_set_new(report, "activation", activation_to_json(plan));
    return report;
}

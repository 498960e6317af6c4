/* The command `plan --root`, which gives a plan's mounts in the forms that runtimes take. */
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "inject/container/host_files.h"
#include "inject/container/passes.h"
#include "inject/inject.h"
#include "inject/report.h"

/* The oldest version, which every runtime that knows CDI reads. We use no later field. */
static const char cdi_version[] = "0.3.0";

static const char *target_of(const struct plan *plan, const struct bind_mount *mount)
{
    return mount->target + strlen(plan->request.root);
}

static int compare_targets(const void *a, const void *b)
{
    return strcmp((*(const struct bind_mount *const *)a)->target,
                  (*(const struct bind_mount *const *)b)->target);
}

/* Apptainer splits its list at the first three of these, and trims the parts. */
static void check_path(struct plan *plan, const char *path)
{
    if (!text_is_printable(path) || strpbrk(path, ",:^\\") || !*path ||
        path[strlen(path) - 1] == ' ')
        findings_add(&plan->findings, ERROR, "bad-path", "Rename it.",
                     "a list of mounts cannot hold '%s': a path must be printable, have none of "
                     ", : ^ \\ and not end with a space",
                     path);
}

/* SOURCE:TARGET:ro for each mount, and then the devices, with commas between. */
static json_t *apptainer_list(const struct plan *plan, const struct list *devices)
{
    const char *text = "";

    FOR_EACH (const struct bind_mount, mount, &plan->mounts)
        text = arena_format("%s,%s:%s:ro", text, mount->source, target_of(plan, mount));
    FOR_EACH (const char, device, devices)
        text = arena_format("%s,%s", text, device);
    return json_string(*text ? text + 1 : text);
}

static json_t *cdi_spec(const struct plan *plan, const struct list *devices, const char *name)
{
    json_t *mounts = json_array(), *nodes = json_array();

    FOR_EACH (const struct bind_mount, mount, &plan->mounts)
        json_array_append_new(mounts, json_pack("{ss ss s[ssss]}", "hostPath", mount->source,
                                                "containerPath", target_of(plan, mount), "options",
                                                "bind", "ro", "nosuid", "nodev"));
    FOR_EACH (const char, device, devices)
        json_array_append_new(nodes, json_pack("{ss ss}", "path", device, "permissions", "rw"));
    return json_pack("{ss ss s[{ss s{so so}}]}", "cdiVersion", cdi_version, "kind", INJECT_CDI_KIND,
                     "devices", "name", name ? name : "image", "containerEdits", "mounts", mounts,
                     "deviceNodes", nodes);
}

static json_t *describe(const struct plan *plan, const struct list *devices, const char *cdi_name)
{
    json_t *mounts = json_array();

    FOR_EACH (const struct bind_mount, mount, &plan->mounts)
        json_array_append_new(mounts, json_pack("{ss ss}", "source", mount->source, "target",
                                                target_of(plan, mount)));
    return json_pack("{ss so so so so}", "root", plan->request.root, "mounts", mounts, "devices",
                     json_safe_strings(devices), "apptainer_bind", apptainer_list(plan, devices),
                     "cdi", cdi_spec(plan, devices, cdi_name));
}

json_t *inject_plan_container(const struct inject_request *request, const char *cdi_name)
{
    struct plan *plan = plan_make(request, false);
    const struct list devices = host_files_devices();

    if (findings_ok(&plan->findings) && plan->mounts.count > 0) {
        image_check_mounts(plan);
        qsort(plan->mounts.items, plan->mounts.count, sizeof *plan->mounts.items, compare_targets);
        FOR_EACH (const struct bind_mount, mount, &plan->mounts) {
            check_path(plan, mount->source);
            check_path(plan, target_of(plan, mount));
        }
        FOR_EACH (const char, device, &devices)
            check_path(plan, device);
    }

    json_t *report = report_plan(plan);
    json_object_set_new(report, "container",
                        findings_ok(&plan->findings) ? describe(plan, &devices, cdi_name)
                                                     : json_null());
    return report;
}

#include "cli/inject_container.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "base/json_fields.h"
#include "cli/cli.h"
#include "cli/inject_text.h"

/* The rule of CDI 0.3.0. */
static bool is_cdi_name(const char *name)
{
    const char *at = name;

    while (isalnum((unsigned char)*at) || (*at && strchr("-_.", *at)))
        at++;
    return isalpha((unsigned char)*name) && !*at && isalnum((unsigned char)at[-1]);
}

bool inject_container_fits(const struct inject_request *request,
                           const struct inject_runtime *runtime, bool json)
{
    if (!request->root)
        return (!runtime->apptainer && !runtime->cdi_name && request->library_path.count == 0) ||
               cli_refuse("--apptainer, --cdi and --library-path need --root");
    if (request->into || request->trusted || request->copy || request->shim)
        return cli_refuse("--root mounts the host's files and makes none, so it takes no --into, "
                          "--trusted, --mode copy or --shim");
    if (runtime->apptainer && (runtime->cdi_name || json))
        return cli_refuse("--apptainer goes with neither --cdi nor --json");
    return !runtime->cdi_name || is_cdi_name(runtime->cdi_name) ||
           cli_refuse("--cdi takes a name of letters, digits, '-', '_' and '.' that starts with a "
                      "letter and ends with a letter or digit, not '%s'",
                      runtime->cdi_name);
}

static void print_mounts(const json_t *container)
{
    const json_t *item;
    size_t i;

    puts("Mounted in the container, read-only:");
    json_array_foreach (json_object_get(container, "mounts"), i, item) {
        const char *source = text_or_null(item, "source"), *target = text_or_null(item, "target");
        if (strcmp(source, target) == 0)
            printf("  %s\n", target);
        else
            printf("  %-60s from %s\n", target, source);
    }
    puts(json_array_size(json_object_get(container, "devices"))
             ? "Devices:"
             : "Devices: none, since this host has no fabric's device.");
    json_array_foreach (json_object_get(container, "devices"), i, item)
        printf("  %s\n", json_string_value(item));
    puts("\nAdd --apptainer for these as a bind list, or --cdi NAME for a CDI spec.");
}

void inject_container_print(const json_t *report, const struct inject_runtime *runtime, bool all)
{
    const json_t *container = json_object_get(report, "container");

    if (!runtime->apptainer && !runtime->cdi_name)
        inject_print_plan(report, all);
    if (!json_is_object(container))
        return;
    if (runtime->apptainer)
        puts(text_or_null(container, "apptainer_bind"));
    else if (runtime->cdi_name)
        cli_print_json(json_incref(json_object_get(container, "cdi")));
    else
        print_mounts(container);
}

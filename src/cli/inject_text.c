/* Prints the reports of `weft inject`. Their strings are safe in a terminal already. */
#include "cli/inject_text.h"

#include <stdio.h>

#include "base/json_fields.h"
#include "inject/common/path.h"
#include "inject/install/activation.h"

enum {
    NAME_COLUMN = 44
};

/* A line of the tree that is yet to be printed. */
struct tree_row {
    const json_t *node;
    const char *indent;
    size_t depth;
    bool last;
};

static struct list children_of(const json_t *node)
{
    struct list children = {0};
    const json_t *child;
    size_t i;

    json_array_foreach (json_object_get(node, "needs"), i, child)
        list_add(&children, child);
    json_array_foreach (json_object_get(node, "plugins"), i, child)
        list_add(&children, child);
    return children;
}

static bool is_touched(const json_t *top)
{
    struct list nodes = {0};

    list_add(&nodes, top);
    FOR_EACH (const json_t, node, &nodes) {
        const struct list children = children_of(node);
        if (text_or_null(node, "why"))
            return true;
        list_append(&nodes, &children);
    }
    return false;
}

static void print_remarks(const json_t *node)
{
    const size_t plugins = json_array_size(json_object_get(node, "plugins"));
    struct list remarks = {0};

    if (text_or_null(node, "why"))
        list_add(&remarks, text_or_null(node, "why"));
    if (text_or_null(node, "via"))
        list_add(&remarks, text_or_null(node, "via"));
    if (flag_of(node, "shim"))
        list_add(&remarks, "with the shim");
    if (flag_of(node, "on_demand"))
        list_add(&remarks, "on demand");
    if (json_is_false(json_object_get(node, "loads")))
        list_add(&remarks, "does not load");
    if (plugins > 0)
        list_add(&remarks, arena_format("%zu plugin%s", plugins, plugins == 1 ? "" : "s"));
    for (size_t i = 0; i < remarks.count; i++)
        printf("%s%s", i == 0 ? "  (" : "; ", (const char *)remarks.items[i]);
    puts(remarks.count > 0 ? ")" : "");
}

static void print_row(const struct tree_row *row)
{
    const json_t *node = row->node;
    const int width = NAME_COLUMN - 3 * (int)MIN(row->depth, NAME_COLUMN / 3);

    printf("%s%s %-*s ", row->indent, row->last ? "└─" : "├─", width, text_or_null(node, "name"));
    if (text_or_null(node, "from"))
        printf("%-6s%s", text_or_null(node, "from"), text_or_null(node, "path"));
    else
        fputs("plugin", stdout);
    print_remarks(node);
}

/* In reverse, since `rows` is a stack. */
static void push_children(struct list *rows, const json_t *node, const char *indent, size_t depth,
                          bool all)
{
    const struct list children = children_of(node);
    bool last = true;

    for (size_t i = children.count; i-- > 0;) {
        if (!all && !is_touched(children.items[i]))
            continue;
        struct tree_row *row = ARENA_NEW(struct tree_row);
        *row = (struct tree_row){children.items[i], indent, depth, last};
        list_add(rows, row);
        last = false;
    }
}

static void print_program(const json_t *program, bool all)
{
    struct list rows = {0};

    printf("%s  (loader %s)\n", text_or_null(program, "path"), text_or_null(program, "loader"));
    push_children(&rows, program, "", 1, all);
    while (rows.count > 0) {
        const struct tree_row *row = rows.items[--rows.count];
        print_row(row);
        push_children(&rows, row->node, arena_format("%s%s  ", row->indent, row->last ? " " : "│"),
                      row->depth + 1, all);
    }
    putchar('\n');
}

static void print_files(const json_t *report, const char *place, const char *heading)
{
    const json_t *file;
    size_t i;

    json_array_foreach (json_object_get(report, "files"), i, file) {
        if (place ? !flag_of(file, place) : flag_of(file, "override") || flag_of(file, "trusted"))
            continue;
        if (heading)
            printf("In %s:\n", heading);
        heading = NULL;
        printf("  %-*s %-8s%s\n", NAME_COLUMN - 2, text_or_null(file, "name"),
               text_or_null(file, "kind"), text_or_null(file, "for"));
    }
}

void inject_print_plan(const json_t *report, bool all)
{
    const char *into = text_or_null(report, "into");
    const json_t *program;
    size_t i;

    json_array_foreach (json_object_get(report, "programs"), i, program)
        print_program(program, all);
    if (!flag_of(report, "ok") || !into)
        return;
    const bool activated = json_is_object(json_object_get(report, "activation"));
    print_files(report, "override",
                activated ? arena_format("%s/.weft, for the audit module", into) : into);
    print_files(report, "trusted", text_or_null(report, "trusted"));
    print_files(report, NULL, arena_format("%s/.weft, for those to use", into));
}

static void print_opened(const json_t *group)
{
    const char *library = text_or_null(group, "library");
    struct list ranks = {0};
    const json_t *item;
    size_t i;

    json_array_foreach (json_object_get(group, "ranks"), i, item)
        list_add(&ranks, arena_format("%lld", json_integer_value(item)));
    printf("  rank%s %s opened %s", ranks.count > 1 ? "s" : "", list_summary(&ranks),
           library ? library : "neither libfabric nor UCX");
    json_array_foreach (json_object_get(group, "names"), i, item)
        printf("%s%s", i == 0 ? ": " : ", ", json_string_value(item));
    putchar('\n');
}

void inject_print_jobs(const json_t *report)
{
    const json_t *job, *group;
    size_t i, k;

    json_array_foreach (json_object_get(report, "jobs"), i, job) {
        printf("%s ran as one job of %lld ranks, with the planned libraries.\n",
               text_or_null(job, "program"), json_integer_value(json_object_get(job, "ranks")));
        json_array_foreach (json_object_get(job, "opened"), k, group)
            print_opened(group);
    }
}

void inject_print_applied(const json_t *report)
{
    const json_t *activation = json_object_get(report, "activation");

    printf("Applied in %s.\n", text_or_null(report, "into"));
    if (json_is_object(activation))
        printf("It takes effect when conda next activates the environment, or with one of:\n"
               "  source %s\n"
               "  module use %s && module load " ACTIVATION_LMOD_NAME "\n",
               text_or_null(activation, "script"),
               path_folder(text_or_null(activation, "modulefile")));
}

void inject_print_findings(const json_t *report, const json_t *printed)
{
    const json_t *finding;
    size_t i;

    fflush(stdout);
    json_array_foreach (json_object_get(report, "findings"), i, finding) {
        if (json_has(json_object_get(printed, "findings"), finding))
            continue;
        fprintf(stderr, "weft inject: %s: %s\n", text_or_null(finding, "level"),
                text_or_null(finding, "message"));
        if (text_or_null(finding, "remedy"))
            fprintf(stderr, "    %s\n", text_or_null(finding, "remedy"));
    }
}

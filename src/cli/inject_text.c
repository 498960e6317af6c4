/* Prints the reports of `weft inject`. Their strings are safe in a terminal already. */
#include "cli/inject_text.h"

#include <stdio.h>

#include "inject/arena.h"

enum {
    NAME_COLUMN = 44
};

/* A line of the tree that is yet to be printed. */
struct row {
    const json_t *node;
    const char *indent;
    size_t depth;
    bool last;
};

static const char *text(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

static bool flag(const json_t *object, const char *key)
{
    return json_is_true(json_object_get(object, key));
}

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
        if (text(node, "why"))
            return true;
        list_append(&nodes, &children);
    }
    return false;
}

static void print_remarks(const json_t *node)
{
    const size_t plugins = json_array_size(json_object_get(node, "plugins"));
    struct list remarks = {0};

    if (text(node, "why"))
        list_add(&remarks, text(node, "why"));
    if (text(node, "via"))
        list_add(&remarks, text(node, "via"));
    if (flag(node, "shim"))
        list_add(&remarks, "with the shim");
    if (flag(node, "on_demand"))
        list_add(&remarks, "on demand");
    if (json_is_false(json_object_get(node, "loads")))
        list_add(&remarks, "does not load");
    if (plugins > 0)
        list_add(&remarks, arena_format("%zu plugin%s", plugins, plugins == 1 ? "" : "s"));
    for (size_t i = 0; i < remarks.count; i++)
        printf("%s%s", i == 0 ? "  (" : "; ", (const char *)remarks.items[i]);
    puts(remarks.count > 0 ? ")" : "");
}

static void print_row(const struct row *row)
{
    const json_t *node = row->node;
    const int width = NAME_COLUMN - 3 * (int)MIN(row->depth, NAME_COLUMN / 3);

    printf("%s%s %-*s ", row->indent, row->last ? "└─" : "├─", width, text(node, "name"));
    if (text(node, "from"))
        printf("%-6s%s", text(node, "from"), text(node, "path"));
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
        struct row *row = ARENA_NEW(struct row);
        *row = (struct row){children.items[i], indent, depth, last};
        list_add(rows, row);
        last = false;
    }
}

static void print_program(const json_t *program, bool all)
{
    struct list rows = {0};

    printf("%s  (loader %s)\n", text(program, "path"), text(program, "loader"));
    push_children(&rows, program, "", 1, all);
    while (rows.count > 0) {
        const struct row *row = rows.items[--rows.count];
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
        if (place ? !flag(file, place) : flag(file, "override") || flag(file, "trusted"))
            continue;
        if (heading)
            printf("In %s:\n", heading);
        heading = NULL;
        printf("  %-*s %-8s%s\n", NAME_COLUMN - 2, text(file, "name"), text(file, "kind"),
               text(file, "for"));
    }
}

void inject_print_plan(const json_t *report, bool all)
{
    const char *into = text(report, "into");
    const json_t *program;
    size_t i;

    json_array_foreach (json_object_get(report, "programs"), i, program)
        print_program(program, all);
    if (!flag(report, "ok") || !into)
        return;
    print_files(report, "override", into);
    print_files(report, "trusted", text(report, "trusted"));
    print_files(report, NULL, arena_format("%s/.weft, for those to use", into));
}

static bool has_finding(const json_t *report, const json_t *finding)
{
    const json_t *other;
    size_t i;

    json_array_foreach (json_object_get(report, "findings"), i, other)
        if (json_equal(other, finding))
            return true;
    return false;
}

void inject_print_findings(const json_t *report, const json_t *told)
{
    const json_t *finding;
    size_t i;

    fflush(stdout);
    json_array_foreach (json_object_get(report, "findings"), i, finding) {
        if (has_finding(told, finding))
            continue;
        fprintf(stderr, "weft inject: %s: %s\n", text(finding, "level"), text(finding, "message"));
        if (text(finding, "remedy"))
            fprintf(stderr, "    %s\n", text(finding, "remedy"));
    }
}

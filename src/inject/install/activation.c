#include "inject/install/activation.h"

#include <stdlib.h>

#include "base/file.h"
#include "inject/common/path.h"
#include "inject/common/store_paths.h"
#include "inject/helpers/protocol.h"
#include "inject/install/audit_settings.h"

#define FORWARDING_FILE "forward.conf"
#define HEADING "Made by `weft inject apply`, and removed by `weft inject undo`.\n"

struct variable {
    const char *name, *value;
    const char *separator; /* the value goes before the old one in a list; NULL to replace it */
};

/*
 * How a language sets and restores a variable. @N stands for its name, @V for the value and @S for
 * the separator. The shells keep the old value in a variable, so activating twice does no harm.
 */
struct language {
    const char *suffix, *comment;
    const char *save, *set, *prepend, *restore;
};

static const struct language shells[] = {
    {
        .suffix = ".sh",
        .comment = "# ",
        .save = "export _WEFT_OLD_@N=\"${_WEFT_OLD_@N-${@N-}}\"\n",
        .set = "export @N='@V'\n",
        .prepend = "export @N='@V'\"${_WEFT_OLD_@N:+@S$_WEFT_OLD_@N}\"\n",
        .restore = "if [ -n \"${_WEFT_OLD_@N-}\" ]; then\n"
                   "    export @N=\"$_WEFT_OLD_@N\"\n"
                   "elif [ -n \"${_WEFT_OLD_@N+set}\" ]; then\n"
                   "    unset @N\n"
                   "fi\n"
                   "unset _WEFT_OLD_@N\n",
    },
    {
        .suffix = ".csh",
        .comment = "# ",
        .save = "if (! $?_WEFT_OLD_@N) setenv _WEFT_OLD_@N \"`printenv @N || true`\"\n",
        .set = "setenv @N '@V'\n",
        .prepend = "setenv @N '@V'\n"
                   "if (\"$_WEFT_OLD_@N\" != \"\") setenv @N '@V@S'\"$_WEFT_OLD_@N\"\n",
        .restore = "if ($?_WEFT_OLD_@N) then\n"
                   "    unsetenv @N\n"
                   "    if (\"$_WEFT_OLD_@N\" != \"\") setenv @N \"$_WEFT_OLD_@N\"\n"
                   "    unsetenv _WEFT_OLD_@N\n"
                   "endif\n",
    },
    {
        .suffix = ".fish",
        .comment = "# ",
        .save = "set -q _WEFT_OLD_@N; or set -gx _WEFT_OLD_@N \"$@N\"\n",
        .set = "set -gx @N '@V'\n",
        .prepend = "set -gx @N '@V'\n"
                   "test -z \"$_WEFT_OLD_@N\"; or set -gx @N '@V@S'\"$_WEFT_OLD_@N\"\n",
        .restore = "if set -q _WEFT_OLD_@N\n"
                   "    set -e @N\n"
                   "    test -z \"$_WEFT_OLD_@N\"; or set -gx @N \"$_WEFT_OLD_@N\"\n"
                   "    set -e _WEFT_OLD_@N\n"
                   "end\n",
    },
};

/* Lmod undoes these itself. */
static const struct language lua = {
    .comment = "-- ",
    .save = "",
    .set = "pushenv('@N', '@V')\n",
    .prepend = "prepend_path('@N', '@V', '@S')\n",
};

static void add_variable(struct list *variables, const char *name, const char *value,
                         const char *separator)
{
    struct variable *variable = ARENA_NEW(struct variable);

    *variable = (struct variable){name, value, separator};
    list_add(variables, variable);
}

static struct list variables_for_ranks(const struct plan *plan, const char *generation)
{
    const struct choice *misled = plan->activation.misled;
    struct list variables = {0};

    add_variable(&variables, "LD_AUDIT", store_file(generation, ACTIVATION_MODULE), ":");
    if (misled)
        add_variable(&variables, FAMILY_PLUGIN_VARIABLE,
                     family_plugin_folder(misled->name, path_absolute(misled->host->path)), NULL);
    return variables;
}

/* The names that the launcher must pass to other nodes, each between `before` and `after`. */
static const char *forwarded_names(const struct plan *plan, const char *before, const char *after)
{
    const struct list variables = variables_for_ranks(plan, plan->current);
    struct list names = {0};
    const char *text = "";

    FOR_EACH (const struct variable, variable, &variables)
        list_add(&names, variable->name);
    if (plan->temporary)
        list_add(&names, AUDIT_VARIABLE);
    list_add(&names, "PATH"); /* or `python` would be another one there */
    FOR_EACH (const char, name, &names)
        text = arena_format("%s%s%s%s", text, before, name, after);
    return text;
}

static bool forwards_by_file(const struct mpi_launcher *launcher)
{
    return launcher && launcher->forwarding && !launcher->forwarded;
}

static struct list variables_of(const struct plan *plan, const char *generation)
{
    const struct mpi_launcher *launcher = plan->activation.launcher;
    struct list variables = variables_for_ranks(plan, generation);

    if (forwards_by_file(launcher))
        add_variable(&variables, launcher->forwarding, store_file(generation, FORWARDING_FILE),
                     ",");
    else if (launcher && launcher->forwarding)
        add_variable(&variables, launcher->forwarding,
                     arena_format("%s%s", launcher->forwarded, forwarded_names(plan, ",", "")),
                     ",");
    return variables;
}

void activation_environment(const struct plan *plan, const char *generation, struct list *variables)
{
    const struct list own = plan->request.env ? variables_of(plan, generation) : (struct list){0};

    FOR_EACH (const struct variable, variable, &own) {
        const char *old = variable->separator ? getenv(variable->name) : NULL;
        const struct list items = list_split(old ? old : "", old ? variable->separator : "");
        const char *text = arena_format("%s=%s", variable->name, variable->value);
        FOR_EACH (const char, item, &items)
            if (!store_contains(item)) /* it is from the activation of an installed injection */
                text = arena_format("%s%s%s", text, variable->separator, item);
        list_add(variables, text);
    }
}

void activation_add_path(const struct plan *plan, struct list *variables)
{
    const char *path = getenv("PATH");

    if (!plan->request.env || !path)
        return;
    const char *own = path_join(plan->request.env, "bin");
    const struct list folders = list_split(path, ":");
    FOR_EACH (const char, folder, &folders)
        if (strcmp(path_resolve(folder), path_resolve(own)) == 0)
            return;
    list_add(variables, arena_format("PATH=%s:%s", own, path));
}

struct list activation_summary(const struct plan *plan)
{
    const struct list own =
        plan->request.env ? variables_of(plan, plan->current) : (struct list){0};
    struct list summary = {0};

    FOR_EACH (const struct variable, variable, &own)
        list_add(&summary, variable->name);
    if (plan->activation.host_launcher) {
        list_add(&summary, plan->activation.stack_launcher);
        list_add(&summary, plan->activation.host_launcher);
    }
    return summary;
}

static const char *fill_in(const char *text, const char *pattern, const struct variable *variable)
{
    for (const char *mark; (mark = strchr(pattern, '@')); pattern = mark + 2)
        text = arena_format("%s%.*s%s", text, (int)(mark - pattern), pattern,
                            mark[1] == 'N'   ? variable->name
                            : mark[1] == 'V' ? variable->value
                                             : variable->separator);
    return arena_format("%s%s", text, pattern);
}

static const char *activation_script(const struct language *language, const struct list *variables)
{
    const char *text = arena_format("%s" HEADING, language->comment);

    FOR_EACH (const struct variable, variable, variables) {
        text = fill_in(text, language->save, variable);
        text = fill_in(text, variable->separator ? language->prepend : language->set, variable);
    }
    return text;
}

/* Restores all that any injection may set, since the shell may have activated an earlier one. */
static const char *deactivation_script(const struct language *language)
{
    const char *text = arena_format("%s" HEADING, language->comment);
    struct list variables = {0};

    add_variable(&variables, "LD_AUDIT", "", "");
    add_variable(&variables, FAMILY_PLUGIN_VARIABLE, "", "");
    for (const struct mpi_launcher *launcher = family_launchers; launcher->name; launcher++)
        if (launcher->forwarding)
            add_variable(&variables, launcher->forwarding, "", "");
    FOR_EACH (const struct variable, variable, &variables)
        text = fill_in(text, language->restore, variable);
    return text;
}

/* `path` is within the directory that holds the injection. A bare name gets no link. */
static void add_file(const struct plan *plan, struct list *files, const char *path,
                     const char *text)
{
    struct activation_file *file = ARENA_NEW(struct activation_file);

    file->name = basename(path);
    file->folder = file->name == path ? NULL : path_join(plan->into, path_folder(path));
    file->text = text;
    list_add(files, file);
}

struct list activation_files(const struct plan *plan)
{
    struct list files = {0};

    if (!plan->request.env)
        return files;

    const struct list variables = variables_of(plan, plan->current);
    add_file(plan, &files, ACTIVATION_MODULE, NULL);
    if (forwards_by_file(plan->activation.launcher))
        add_file(plan, &files, FORWARDING_FILE, forwarded_names(plan, "-x ", "\n"));
    for (const struct language *shell = shells; shell < shells + COUNT_OF(shells); shell++) {
        add_file(plan, &files, arena_format(ACTIVATION_SCRIPT "%s", shell->suffix),
                 activation_script(shell, &variables));
        add_file(plan, &files, arena_format(ACTIVATION_UNDO "%s", shell->suffix),
                 deactivation_script(shell));
    }
    add_file(plan, &files, ACTIVATION_MODULEFILE,
             arena_format("%swhatis('Makes the stack use libraries of the host')\n",
                          activation_script(&lua, &variables)));
    return files;
}

/* With its settings inside, the module needs no second variable, and reads no file as it starts. */
static bool write_module(struct plan *plan, const char *path)
{
    const struct audit_options options = {.staged = plan->current, .selective = true};
    const struct elf_file *module = audit_settings_module(plan);

    if (!module)
        return false;
    char *bytes = memcpy(arena_alloc(module->size), module->bytes, module->size);
    char *place = memmem(bytes, module->size, AUDIT_PLACEHOLDER, sizeof AUDIT_PLACEHOLDER);
    if (!place || (size_t)(bytes + module->size - place) < AUDIT_INSTALLED_LIMIT)
        return findings_add(&plan->findings, ERROR, "no-helper", "Install Weft again.",
                            "%s is from another release of Weft", module->path);
    if (!audit_settings_encode(plan, &options, place, AUDIT_INSTALLED_LIMIT))
        return findings_fail(&plan->findings, "bad-path", "Name fewer programs with --app.");
    return file_replace(path, bytes, module->size, 0755) ||
           findings_fail(&plan->findings, "unwritable", NULL);
}

bool activation_write(struct plan *plan, const struct activation_file *file, const char *path)
{
    if (!file->text)
        return write_module(plan, path);
    return file_replace(path, file->text, strlen(file->text), 0644) ||
           findings_fail(&plan->findings, "unwritable", NULL);
}

/* Writes and reads manifest.json. docs/injection.md describes its fields. */
#include "inject/install/manifest.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/json.h"
#include "base/json_fields.h"
#include "inject/common/path.h"
#include "inject/common/store_paths.h"
#include "inject/install/activation.h"

/* A stronger hash would gain nothing: whoever can change the file can change the manifest. */
const char *manifest_checksum(const char *path)
{
    const int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK); /* it may be a pipe */
    uint64_t hash = HASH_START;
    unsigned char block[1 << 16];
    struct stat status;
    ssize_t got = -1;

    if (fd < 0)
        return NULL;
    if (fstat(fd, &status) == 0 && S_ISREG(status.st_mode))
        while ((got = TEMP_FAILURE_RETRY(read(fd, block, sizeof block))) > 0)
            hash = hash_more(hash, block, (size_t)got);
    close(fd);
    return got == 0 ? arena_format("fnv1a64:%016" PRIx64, hash) : NULL;
}

/* The inode number is left out, because it differs between nodes that share a system image. */
const char *manifest_state(const char *path)
{
    struct stat status;

    if (stat(path, &status) != 0)
        return NULL;
    return arena_format("%jd:%jd", (intmax_t)status.st_size, (intmax_t)status.st_mtime);
}

struct list manifest_list(const json_t *array)
{
    struct list list = {0};

    for (size_t i = 0; i < json_array_size(array); i++)
        if (json_is_string(json_array_get(array, i)))
            list_add(&list, arena_format("%s", json_string_value(json_array_get(array, i))));
    return list;
}

json_t *manifest_load(const char *path)
{
    json_t *root = json_parse_file(path);
    const json_int_t format = json_integer_value(json_object_get(root, "format"));

    if (!root || format == MANIFEST_FORMAT)
        return root;
    json_decref(root);
    if (format > MANIFEST_FORMAT)
        return FAIL(NULL, "%s has format %lld, and needs a newer Weft", path, format);
    return FAIL(NULL, "%s is damaged: it has no format number", path);
}

bool manifest_save(const char *path, json_t *root)
{
    char *text = json_dumps(root, JSON_INDENT(2));
    const char *lines = text ? arena_format("%s\n", text) : NULL;

    json_decref(root);
    free(text);
    if (!lines)
        return FAIL(false, "cannot write %s: a name in it is not UTF-8", path);
    if (strlen(lines) > JSON_SIZE_LIMIT)
        return FAIL(false, "%s would pass the limit of %d bytes", path, JSON_SIZE_LIMIT);
    return file_replace(path, lines, strlen(lines), 0644);
}

static json_t *request_to_json(const struct inject_request *request)
{
    return json_pack(
        "{so so so so so ss? ss? ss sb ss? sb}", "apps", json_safe_strings(&request->apps),
        "sources", json_safe_strings(&request->sources), "host_path",
        json_safe_strings(&request->host_path), "from_host", json_safe_strings(&request->from_host),
        "from_stack", json_safe_strings(&request->from_stack), "trusted", request->trusted,
        "loader", request->loader, "mode", request->copy ? "copy" : "stub", "shim", request->shim,
        "env", request->env, "apps_found", request->apps_found);
}

static void add_made(json_t *array, const char *generation, const char *name, bool in_override,
                     bool in_trusted, const char *folder)
{
    json_array_append_new(
        array, json_pack("{so ss? sb sb ss*}", "name", json_safe_string(name), "checksum",
                         manifest_checksum(store_file(generation, name)), "override", in_override,
                         "trusted", in_trusted, "folder", folder));
}

static json_t *made_to_json(const char *generation, const struct plan *plan)
{
    const struct list activation = activation_files(plan);
    json_t *array = json_array();

    /* An environment has no override directory: the audit module finds the files. */
    FOR_EACH (const struct planned_file, file, &plan->files)
        add_made(array, generation, file->name, file->in_override && !plan->request.env,
                 file->in_trusted, NULL);
    FOR_EACH (const struct activation_file, file, &activation)
        add_made(array, generation, file->name, false, false, file->folder);
    return array;
}

static void add_used(json_t *array, struct list *seen, const char *path, bool host, bool plugin)
{
    path = path_absolute(path);
    if (list_add_new_text(seen, path))
        json_array_append_new(array, json_pack("{so ss? ss sb}", "path", json_safe_string(path),
                                               "state", manifest_state(path), "from",
                                               host ? "host" : "stack", "plugin", plugin));
}

/* Each of conda's transactions adds to its history. Other stacks show an update in their files. */
static void add_environment(json_t *array, struct list *seen, const struct plan *plan)
{
    const char *history = path_join(plan->request.env, "conda-meta/history");

    if (manifest_state(history))
        add_used(array, seen, history, false, false);
    FOR_EACH (const struct choice, choice, &plan->choices)
        if (plan_replaces_a_copy(choice))
            add_used(array, seen, choice->stack->path, false, false);
}

static json_t *used_to_json(const struct plan *plan)
{
    json_t *array = json_array();
    struct list seen = {0};

    FOR_EACH (const struct program, program, &plan->programs) {
        add_used(array, &seen, program->path, false, false);
        add_used(array, &seen, program->loader->path, false, false);
        FOR_EACH (const struct load_step, step, &program->after)
            if (plan_on_host(plan, step))
                add_used(array, &seen, step->path, true, true);
    }
    FOR_EACH (const struct choice, choice, &plan->choices)
        add_used(array, &seen, plan_chosen(choice)->path, choice->side == FROM_HOST, false);
    if (plan->request.env)
        add_environment(array, &seen, plan);
    return array;
}

bool manifest_write(const char *generation, const struct plan *plan, uint64_t previous)
{
    const struct list activation = activation_summary(plan);
    const time_t now = time(NULL);
    char created[32] = "";
    struct tm parts;

    if (gmtime_r(&now, &parts))
        strftime(created, sizeof created, "%FT%TZ", &parts);
    return manifest_save(
        path_join(generation, "manifest.json"),
        json_pack("{si ss ss sI ss ss? so so so so}", "format", MANIFEST_FORMAT, "weft",
                  WEFT_VERSION, "created", created, "previous", (json_int_t)previous, "into",
                  plan->into, "trusted", plan_trusted_in_use(plan), "request",
                  request_to_json(&plan->request), "made", made_to_json(generation, plan), "used",
                  used_to_json(plan), "activation", json_safe_strings(&activation)));
}

static const char *copy_text(const json_t *object, const char *key)
{
    const char *text = text_or_null(object, key);

    return text ? arena_format("%s", text) : NULL;
}

static struct inject_request request_from_json(const json_t *object)
{
    return (struct inject_request){
        .apps = manifest_list(json_object_get(object, "apps")),
        .sources = manifest_list(json_object_get(object, "sources")),
        .host_path = manifest_list(json_object_get(object, "host_path")),
        .from_host = manifest_list(json_object_get(object, "from_host")),
        .from_stack = manifest_list(json_object_get(object, "from_stack")),
        .trusted = copy_text(object, "trusted"),
        .loader = copy_text(object, "loader"),
        .copy = strcmp(text_of(object, "mode"), "copy") == 0,
        .shim = flag_of(object, "shim"),
        .env = copy_text(object, "env"),
        .apps_found = flag_of(object, "apps_found"),
    };
}

/* Links are made and removed at FOLDER/NAME, which must not lead anywhere else. */
static bool is_folder(const char *text)
{
    return text && text[0] == '/';
}

static bool read_files(const json_t *root, const char *into, struct manifest *manifest)
{
    const json_t *entry;
    size_t i;

    json_array_foreach (json_object_get(root, "made"), i, entry) {
        struct made_file *file = ARENA_NEW(struct made_file);
        *file = (struct made_file){.name = copy_text(entry, "name"),
                                   .checksum = copy_text(entry, "checksum")};
        if (flag_of(entry, "override"))
            list_add(&file->folders, into);
        if (flag_of(entry, "trusted"))
            list_add(&file->folders, manifest->trusted);
        if (json_object_get(entry, "folder"))
            list_add(&file->folders, copy_text(entry, "folder"));
        FOR_EACH (const char, folder, &file->folders)
            if (!is_folder(folder))
                return false;
        if (!file->name || !path_is_name(file->name) || !file->checksum)
            return false;
        list_add(&manifest->made, file);
    }
    json_array_foreach (json_object_get(root, "used"), i, entry) {
        struct used_file *file = ARENA_NEW(struct used_file);
        *file = (struct used_file){copy_text(entry, "path"), copy_text(entry, "state"),
                                   strcmp(text_of(entry, "from"), "host") == 0,
                                   flag_of(entry, "plugin")};
        if (!file->path || !file->state)
            return false;
        list_add(&manifest->used, file);
    }
    return manifest->made.count > 0;
}

bool manifest_read(const char *generation, struct manifest *manifest)
{
    const char *path = path_join(generation, "manifest.json");
    const char *into = path_folder(path_folder(generation)); /* where it is now */
    json_t *root = manifest_load(path);

    if (!root)
        return false;
    *manifest = (struct manifest){
        .request = request_from_json(json_object_get(root, "request")),
        .into = copy_text(root, "into"),
        .trusted = copy_text(root, "trusted"),
        .created = copy_text(root, "created"),
        .activation = manifest_list(json_object_get(root, "activation")),
        .previous = (uint64_t)json_integer_value(json_object_get(root, "previous")),
    };
    const bool whole = is_folder(manifest->into) &&
                       (!manifest->trusted || is_folder(manifest->trusted)) &&
                       manifest->previous <= INT64_MAX && manifest->request.apps.count > 0 &&
                       read_files(root, into, manifest);
    json_decref(root);
    return whole || FAIL(false, "%s is damaged: a field is missing or of the wrong type", path);
}

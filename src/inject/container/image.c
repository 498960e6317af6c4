/* Finds the user's programs in a container's image. */
#include "inject/container/passes.h"

#include <string.h>

#include "inject/common/path.h"

/* The PATH of an image that sets none, in both Apptainer and Podman. */
static const char usual_path[] = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

/* `given` is a path in the container, the host's path for the same file, or a program's name. */
static const char *find_inside(const char *root, const char *root_as_given, const char *given)
{
    const struct list folders = list_split(strchr(given, '/') ? "" : usual_path, ":");
    const char *inside = path_absolute(path_join(root, given)), *outside = path_absolute(given);

    FOR_EACH (const char, folder, &folders) {
        const char *path = arena_format("%s%s/%s", root, folder, given);
        if (path_exists(path))
            return path;
    }
    if (path_exists(inside))
        return inside;
    if (path_is_within(outside, root_as_given))
        return arena_format("%s%s", root, outside + strlen(root_as_given));
    return path_is_within(outside, root) ? outside : inside;
}

static bool check_root(struct plan *plan, const char *root)
{
    if (!path_is_folder(root))
        return findings_add(&plan->findings, ERROR, "bad-directory",
                            "Give --root an unpacked image, such as `apptainer build --sandbox` "
                            "makes or `podman image mount` shows.",
                            "%s %s", root,
                            path_exists(root) ? "is not a directory" : "does not exist");
    if (strcmp(root, "/") == 0)
        return findings_add(&plan->findings, ERROR, "bad-directory",
                            "Run this outside the container, and give the image's directory.",
                            "--root names the host's own root");
    FOR_EACH (const char, source, &plan->request.sources) {
        const char *path = path_resolve(strchr(source, '/')); /* which may follow NAME= */
        if (path_is_at_or_within(path, root))
            return findings_add(&plan->findings, ERROR, "bad-file", "Name the host's libraries.",
                                "%s is in the image", path);
    }
    return true;
}

bool image_enter(struct plan *plan, const struct inject_request *given)
{
    struct inject_request *request = &plan->request;
    const char *as_given = request->root, *root = path_resolve(as_given);

    if (!check_root(plan, root))
        return false;
    path_set_image(root);
    plan->audited = true; /* a mount, like LD_AUDIT, needs no override directory */
    request->root = root;
    request->apps = request->library_path = (struct list){0};
    request->loader = given->loader ? find_inside(root, as_given, given->loader) : NULL;
    FOR_EACH (const char, app, &given->apps)
        list_add_new_text(&request->apps, find_inside(root, as_given, app));
    FOR_EACH (const char, value, &given->library_path) {
        const struct list folders = list_split(value, ":");
        FOR_EACH (const char, folder, &folders)
            list_add(&request->library_path, find_inside(root, as_given, folder));
    }
    return true;
}

/* Sets the audit module up, and compares what a real process loaded with the plan. */
#include "inject/rehearsal.h"

#include <stdlib.h>
#include <string.h>

#include "base/companion.h"
#include "base/error.h"
#include "base/file.h"
#include "inject/helpers/protocol.h"
#include "inject/path.h"
#include "inject/store.h"

const char *rehearsal_temporary_folder(struct list *findings)
{
    const char *parent = getenv("TMPDIR");
    const char *place = path_resolve(parent && *parent ? parent : "/tmp");
    char *folder = arena_format("%s/weft-inject.XXXXXX", place);

    if (mkdtemp(folder))
        return folder;
    findings_add(findings, ERROR, "unwritable", "Set TMPDIR to a directory of yours.",
                 "cannot write in %s: %m", place);
    return NULL;
}

static const char *settings_path(const struct rehearsal *rehearsal, enum audience audience)
{
    return arena_format("%s/audit.%d", rehearsal->scratch, (int)audience);
}

static const char *mark_path(const struct rehearsal *rehearsal)
{
    return path_join(rehearsal->scratch, "seen");
}

static bool write_settings(const struct rehearsal *rehearsal, enum audience audience,
                           const char *witness)
{
    const struct plan *plan = rehearsal->plan;
    const char *const fixed[AUDIT_APPS] = {
        [AUDIT_STAGE] = audience == AUDIENCE_NONE ? rehearsal->scratch : rehearsal->stage,
        [AUDIT_CURRENT] = plan->current,
        [AUDIT_INTO] = plan->into,
        [AUDIT_TRUSTED] = plan->trusted,
        [AUDIT_EVERYWHERE] = plan->audited ? "yes" : NULL,
        [AUDIT_WITNESS] = witness,
        [AUDIT_MARK] = mark_path(rehearsal),
    };
    const size_t count = AUDIT_APPS + (audience == AUDIENCE_APPS ? plan->request.apps.count : 0);
    char *text = arena_alloc(AUDIT_SETTINGS_LIMIT);
    size_t size = 0;

    for (size_t i = 0; i < count; i++) {
        const char *setting = i < AUDIT_APPS ? fixed[i] : plan->request.apps.items[i - AUDIT_APPS];
        const size_t length = setting ? strlen(setting) : 0;
        if (size + length >= AUDIT_SETTINGS_LIMIT)
            return FAIL(false, "the programs' paths pass the limit of %d bytes in all",
                        AUDIT_SETTINGS_LIMIT);
        memcpy(text + size, setting ? setting : "", length + 1);
        size += length + 1;
    }
    return file_replace(settings_path(rehearsal, audience), text, size, 0644);
}

bool rehearsal_prepare(struct rehearsal *rehearsal)
{
    struct list *findings = &rehearsal->plan->findings;
    const struct program *program = rehearsal->plan->programs.items[0];
    char *witness = arena_alloc(PATH_MAX), *audit = arena_alloc(PATH_MAX);
    const bool found =
        companion_find(COMPANION_WITNESS, witness) && companion_find(COMPANION_AUDIT, audit);
    const struct image *module = found ? image_open(audit, NULL) : NULL;

    rehearsal->audit = audit;
    if (!module || !image_open(witness, NULL))
        return findings_fail(findings, "no-helper", COMPANION_REMEDY);
    if (strchr(rehearsal->audit, ':'))
        return findings_add(findings, ERROR, "no-helper", "Install Weft under another name.",
                            "LD_AUDIT cannot name %s, which has a colon", rehearsal->audit);
    if (module->machine != program->image->machine)
        return findings_add(
            findings, ERROR, "wrong-machine",
            "Run this on such a machine; or apply with --skip-trial, and check there.",
            "%s is for %s, and cannot run here", program->path,
            image_machine_name(program->image->machine));
    for (enum audience audience = AUDIENCE_ALL; audience <= AUDIENCE_NONE; audience++)
        if (!write_settings(rehearsal, audience, witness))
            return findings_fail(findings, "unwritable", NULL);
    return true;
}

void rehearsal_show(const struct rehearsal *rehearsal, enum audience audience,
                    struct list *variables)
{
    list_add(variables, arena_format("LD_AUDIT=%s", rehearsal->audit));
    list_add(variables, arena_format(AUDIT_VARIABLE "=%s", settings_path(rehearsal, audience)));
}

const char *rehearsal_witness(const struct program *program)
{
    const struct object *libc = plan_stack_copy(program, "libc.so.6");

    /* dlopen moved into libc with glibc 2.34. */
    return libc && image_defines(libc->image, "dlopen") ? "LD_PRELOAD=" WITNESS_NAME
                                                        : "LD_PRELOAD=" WITNESS_NAME ":libdl.so.2";
}

bool rehearsal_was_seen(const struct rehearsal *rehearsal)
{
    return path_exists(mark_path(rehearsal));
}

/* The loader reports the path that it meant to open, not the one that the audit module gave it. */
static const char *as_opened(const struct rehearsal *rehearsal, const char *path)
{
    const struct plan *plan = rehearsal->plan;

    FOR_EACH (const struct piece, piece, &plan->pieces) {
        if (!rehearsal->stage || strcmp(piece->name, path_base(path)) != 0)
            continue;
        const char *folder = path_resolve(path_folder(path));
        if ((piece->in_into && plan->into && strcmp(folder, plan->into) == 0) ||
            (piece->in_trusted && strcmp(folder, plan->trusted) == 0))
            return store_file(rehearsal->stage, piece->name);
    }
    return path;
}

/* The model leaves out builds for particular CPUs, and takes each for the plain one above it. */
static const char *plain_build(const char *path)
{
    const char *variant = strstr(path, "/glibc-hwcaps/");

    return variant ? arena_format("%.*s/%s", (int)(variant - path), path, path_base(path)) : path;
}

struct list rehearsal_images(const struct rehearsal *rehearsal, const struct list *paths)
{
    struct list images = {0};

    FOR_EACH (const char, path, paths) {
        const struct image *image = image_open(plain_build(as_opened(rehearsal, path)), NULL);
        if (image)
            list_add_new(&images, image);
    }
    return images;
}

static bool is_ours(const struct rehearsal *rehearsal, const struct image *image)
{
    const char *into = rehearsal->plan->into;

    return (into && path_is_within(image->path, store_folder(into))) ||
           (rehearsal->stage && path_is_within(image->path, rehearsal->stage));
}

static const char *find_intruder(const struct rehearsal *rehearsal, const struct list *images)
{
    struct map real = {0};

    FOR_EACH (const struct image, image, images) {
        if (!image->soname || image->exports.count == 0)
            continue;
        const struct choice *choice = plan_choice(rehearsal->plan, image->soname);
        const struct image *twin = map_get(&real, image->soname);
        if (twin)
            return arena_format("loads %s twice: %s and %s", image->soname, twin->path,
                                image->path);
        if (choice && choice->side == FROM_HOST && choice->host->image != image &&
            !is_ours(rehearsal, image))
            return arena_format("loads %s in place of %s", image->path, choice->host->path);
        map_put(&real, image->soname, image);
    }

    const struct image *fabric = map_get(&real, FAMILY_SHIMMED);
    if (rehearsal->plan->request.shim && fabric && !map_get(&real, COMPANION_SHIM))
        return arena_format("loads %s without the shim", fabric->path);
    return NULL;
}

static struct list planned_images(const struct rehearsal *rehearsal, const struct step *step)
{
    struct list images = {0};

    for (; step; step = step->parent)
        FOR_EACH (const struct object, object, &step->objects) {
            const struct piece *piece = object->image->piece;
            const struct image *image =
                piece ? image_open(store_file(rehearsal->stage, piece->name), NULL) : object->image;
            if (image && object->parent)
                list_add(&images, image);
        }
    return images;
}

const char *rehearsal_compare(const struct rehearsal *rehearsal, const struct step *step,
                              const struct list *images, bool exactly)
{
    const char *intruder = find_intruder(rehearsal, images);

    if (intruder || !rehearsal->stage)
        return intruder;

    const struct list planned = planned_images(rehearsal, step);
    FOR_EACH (const struct image, image, images)
        if (exactly && !list_has(&planned, image))
            return arena_format("loads %s, which is not in the plan", image->path);
    FOR_EACH (const struct image, image, &planned)
        if (!list_has(images, image) && image != step->world->loader->image)
            return arena_format("does not load %s", image->path);
    return NULL;
}

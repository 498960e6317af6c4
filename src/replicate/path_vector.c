#include "replicate/path_vector.h"

#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "base/json_fields.h"

bool domain_name(const struct domain *domain, char name[DOMAIN_NAME_SIZE])
{
    char *real = realpath(domain->path, NULL);

    if (!real)
        return FAIL(false, "cannot find %s: %m", domain->path);
    text_printable(name, DOMAIN_NAME_SIZE, real);
    free(real);
    return true;
}

/* The id in domain_def.json would not do: a domain may have none, and hosts may share a copy. */
bool hop_of_domain(struct hop *hop, const char *domain)
{
    char *boot = file_read("/proc/sys/kernel/random/boot_id", 64, NULL);
    char host[HOST_NAME_MAX + 1] = "", path[PATH_MAX], text[sizeof host + sizeof path];
    struct stat folder = {0};
    uuid_t hash;

    if (!boot)
        return false;
    stat(domain, &folder);
    snprintf(text, sizeof text, "%s %ju %ju", boot, (uintmax_t)folder.st_dev,
             (uintmax_t)folder.st_ino);
    free(boot);
    uuid_generate_sha1(hash, *uuid_get_template("url"), text, strlen(text));
    uuid_unparse_lower(hash, hop->id);

    gethostname(host, sizeof host - 1);
    snprintf(text, sizeof text, "%s:%s", host, realpath(domain, path) ? path : domain);
    text_printable(hop->name, sizeof hop->name, text);
    return true;
}

bool hop_equal(const struct hop *a, const struct hop *b)
{
    return strcmp(a->id, b->id) == 0 && strcmp(a->name, b->name) == 0;
}

bool path_vector_append(struct path_vector *path, const struct hop *hop)
{
    struct hop *hops = reallocarray(path->hops, path->count + 1, sizeof *hops);

    if (!hops)
        return FAIL(false, "no memory for a flow's path");
    hops[path->count++] = *hop;
    path->hops = hops;
    return true;
}

void path_vector_free(struct path_vector *path)
{
    free(path->hops);
    *path = (struct path_vector){0};
}

const struct hop *path_vector_find(const struct path_vector *path, const struct hop *hop)
{
    for (size_t i = 0; i < path->count; i++)
        if (strcmp(path->hops[i].id, hop->id) == 0)
            return &path->hops[i];
    return NULL;
}

bool path_vector_equal(const struct path_vector *a, const struct path_vector *b)
{
    for (size_t i = 0; i < MIN(a->count, b->count); i++)
        if (!hop_equal(&a->hops[i], &b->hops[i]))
            return false;
    return a->count == b->count;
}

json_t *path_vector_to_json(const struct path_vector *path)
{
    json_t *array = json_array();

    for (size_t i = 0; i < path->count; i++)
        json_array_append_new(
            array, json_pack("{ss ss}", "id", path->hops[i].id, "name", path->hops[i].name));
    return array;
}

bool path_vector_from_json(struct path_vector *path, const json_t *array)
{
    struct hop hop;

    *path = (struct path_vector){0};
    for (size_t i = 0; i < MIN(json_array_size(array), LIMIT_HOPS + 1); i++) {
        text_printable(hop.id, sizeof hop.id, text_of(json_array_get(array, i), "id"));
        text_printable(hop.name, sizeof hop.name, text_of(json_array_get(array, i), "name"));
        if (!path_vector_append(path, &hop))
            return false;
    }
    return true;
}

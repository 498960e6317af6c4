#include "inject/common/store_paths.h"

#include <inttypes.h>
#include <string.h>

#include "inject/common/path.h"
#include "inject/helpers/protocol.h"

const char *store_folder(const char *into)
{
    return path_folder(store_current(into));
}

const char *store_current(const char *into)
{
    return path_join(into, STORE_CURRENT);
}

const char *store_generation(const char *into, uint64_t number)
{
    return arena_format("%s/%" PRIu64, store_folder(into), number);
}

const char *store_file(const char *generation, const char *name)
{
    return arena_format("%s/" GENERATION_FILES "/%s", generation, name);
}

/* Relative within the override directory, which may be mounted in several places. */
const char *store_link_target(const char *into, const char *path)
{
    if (strcmp(path_folder(path), into) == 0)
        return arena_format(STORE_CURRENT "/" GENERATION_OVERRIDE "/%s", basename(path));
    return arena_format("%s/" GENERATION_TRUSTED "/%s", store_current(into), basename(path));
}

bool store_owns(const char *into, const char *path)
{
    const char *target = path_link_target(path);

    return target && strcmp(target, store_link_target(into, path)) == 0;
}

bool store_contains(const char *path)
{
    return strstr(path, arena_format("%s/", store_folder("/"))) != NULL;
}

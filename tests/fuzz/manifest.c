/* An injection's manifest. The paths in it are only read as text. */
#include "inject/install/manifest.h"
#include "fuzz/harness/fuzz.h"

/* These names are joined to folders, and what is there is removed. */
static void check_made(const struct made_file *file)
{
    REQUIRE(*file->name && !strchr(file->name, '/') && file->checksum);
    REQUIRE(strcmp(file->name, ".") != 0 && strcmp(file->name, "..") != 0);
    FOR_EACH (const char, folder, &file->folders)
        REQUIRE(folder && folder[0] == '/');
}

static void check(const struct manifest *manifest)
{
    REQUIRE(manifest->into[0] == '/' && (!manifest->trusted || manifest->trusted[0] == '/'));
    REQUIRE(manifest->request.apps.count > 0 && manifest->made.count > 0);
    REQUIRE(manifest->previous <= INT64_MAX);
    FOR_EACH (const struct made_file, file, &manifest->made)
        check_made(file);
    FOR_EACH (const struct used_file, file, &manifest->used)
        REQUIRE(file->path && file->state);
}

bool fuzz_one(const char *data, size_t size)
{
    const char *path = fuzz_file("manifest.json", data, size);
    struct manifest manifest;
    const bool read = manifest_read(fuzz_folder(), &manifest) || fuzz_refused(path);

    if (read)
        check(&manifest);
    arena_clear();
    return read;
}

void fuzz_seeds(void)
{
    fuzz_seed_json(
        "{'format': 1, 'weft': '0.1.0', 'created': '2026-01-01T00:00:00Z', 'previous': 1, "
        "'into': '/site/override', 'trusted': '/site/trusted', 'request': {'apps': ['/stack/app'], "
        "'sources': ['/host/libmpi.so.12'], 'host_path': ['/host'], 'from_host': ['libz*'], "
        "'from_stack': ['libm*'], 'trusted': null, 'loader': '/stack/ld.so', 'mode': 'copy', "
        "'shim': true}, 'made': [{'name': 'libmpi.so.12', 'checksum': 'fnv1a64:0123456789abcdef', "
        "'override': true, 'trusted': true}], 'used': [{'path': '/host/libmpi.so.12', "
        "'state': '1:2', 'from': 'host', 'plugin': false}]}");
}

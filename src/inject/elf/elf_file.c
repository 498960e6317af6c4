/* Caches each file by its path and by its inode, so that it is parsed only once. */
#include "inject/elf/elf_file.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "inject/common/path.h"

struct open_result {
    const struct elf_file *elf;
    Elf *handle; /* holds the file's strings */
    enum elf_file_failure failure;
    const char *problem; /* follows the file's name in a sentence */
};

static struct map by_name, by_inode;

static struct open_result *refuse(struct open_result *result, enum elf_file_failure failure,
                                  const char *why)
{
    result->failure = failure;
    result->problem = arena_format("%s", why);
    return result;
}

static struct open_result *parse(struct open_result *result, int fd, const char *path)
{
    struct elf_file *elf = ARENA_NEW(struct elf_file);
    enum elf_file_failure failure;
    char magic[SELFMAG];

    if (pread(fd, magic, SELFMAG, 0) != SELFMAG || memcmp(magic, ELFMAG, SELFMAG) != 0)
        return refuse(result, ELF_FILE_BROKEN, "is not an ELF file");
    elf_version(EV_CURRENT);
    result->handle = elf_begin(fd, ELF_C_READ_MMAP, NULL);
    if (!dynamic_read(result->handle, elf, &failure))
        return refuse(result, failure, weft_last_error());
    elf_cntl(result->handle, ELF_C_FDDONE);
    elf->path = path_resolve(path);
    result->elf = elf;
    return result;
}

static struct open_result *read_open_file(struct open_result *result, int fd, const char *path)
{
    struct stat status;

    if (fstat(fd, &status) != 0 || !S_ISREG(status.st_mode))
        return refuse(result, ELF_FILE_BROKEN, "is not a regular file");

    const char *key = arena_format("%jx:%jx", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino);
    struct open_result *known = map_get(&by_inode, key);
    if (known)
        return known;
    map_put(&by_inode, key, result);
    return parse(result, fd, path);
}

static struct open_result *read_file(const char *path)
{
    struct open_result *result = ARENA_NEW(struct open_result);
    const int fd = open(path_to_open(path), O_RDONLY | O_CLOEXEC | O_NONBLOCK); /* for a pipe */

    if (fd < 0) {
        const int error = errno;
        const char *target = error == ENOENT ? path_link_target(path) : NULL;
        return refuse(result, ELF_FILE_ABSENT,
                      target ? arena_format("is a dangling link to %s", target)
                             : arena_format("cannot be opened: %s", strerror(error)));
    }
    result = read_open_file(result, fd, path);
    close(fd);
    return result;
}

const struct elf_file *elf_file_open(const char *path, enum elf_file_failure *failure)
{
    const struct open_result *result = map_get(&by_name, path);

    if (!result) {
        result = read_file(path);
        map_put(&by_name, arena_format("%s", path), result);
    }
    if (result->elf)
        return result->elf;
    if (failure)
        *failure = result->failure;
    return FAIL(NULL, "%s %s", path, result->problem);
}

/* As check_match in glibc's elf/dl-lookup.c: a definition with no version serves any request. */
static bool serves(const struct symbol *export, const struct symbol *wanted)
{
    if (strcmp(export->name, wanted->name) != 0)
        return false;
    if (wanted->version && export->version)
        return strcmp(wanted->version, export->version) == 0;
    return !export->hidden;
}

const struct symbol *elf_file_find(const struct elf_file *elf, const struct symbol *wanted)
{
    struct symbol *const *exports = (struct symbol *const *)elf->exports.items;
    size_t first = 0;

    for (size_t end = elf->exports.count; first < end;) {
        const size_t middle = (first + end) / 2;
        if (exports[middle]->hash < wanted->hash)
            first = middle + 1;
        else
            end = middle;
    }
    for (size_t i = first; i < elf->exports.count && exports[i]->hash == wanted->hash; i++)
        if (serves(exports[i], wanted))
            return exports[i];
    return NULL;
}

bool elf_file_defines(const struct elf_file *elf, const char *name)
{
    return elf_file_find(elf, &(struct symbol){.name = name, .hash = (uint32_t)elf_gnu_hash(name)});
}

const char *elf_file_machine_name(uint16_t machine)
{
    switch (machine) {
    case EM_X86_64:
        return "x86-64";
    case EM_AARCH64:
        return "aarch64";
    case EM_PPC64:
        return "ppc64le";
    case EM_RISCV:
        return "riscv64";
    default:
        return arena_format("ELF machine %u", machine);
    }
}

/* Opens ELF files, once each, and looks symbols up in them. */
#include "inject/image.h"

#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "inject/dynamic.h"
#include "inject/path.h"

struct reading {
    const struct image *image;
    Elf *elf; /* holds the image's strings */
    enum image_failure failure;
    const char *problem; /* follows the file's name in a sentence */
};

static struct map by_name, by_inode;

static struct reading *refuse(struct reading *reading, enum image_failure failure, const char *why)
{
    reading->failure = failure;
    reading->problem = arena_format("%s", why);
    return reading;
}

static struct reading *parse(struct reading *reading, int fd, const char *path)
{
    struct image *image = ARENA_NEW(struct image);
    enum image_failure failure;
    char magic[SELFMAG];

    if (pread(fd, magic, SELFMAG, 0) != SELFMAG || memcmp(magic, ELFMAG, SELFMAG) != 0)
        return refuse(reading, IMAGE_BROKEN, "is not an ELF file");
    elf_version(EV_CURRENT);
    reading->elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
    if (!dynamic_read(reading->elf, image, &failure))
        return refuse(reading, failure, weft_last_error());
    elf_cntl(reading->elf, ELF_C_FDDONE);
    image->path = path_resolve(path);
    reading->image = image;
    return reading;
}

static struct reading *read_open_file(struct reading *reading, int fd, const char *path)
{
    struct stat status;

    if (fstat(fd, &status) != 0 || !S_ISREG(status.st_mode))
        return refuse(reading, IMAGE_BROKEN, "is not a regular file");

    const char *key = arena_format("%jx:%jx", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino);
    struct reading *known = map_get(&by_inode, key);
    if (known)
        return known;
    map_put(&by_inode, key, reading);
    return parse(reading, fd, path);
}

static struct reading *read_file(const char *path)
{
    struct reading *reading = ARENA_NEW(struct reading);
    const int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK); /* it may be a pipe */

    if (fd < 0) {
        const int error = errno;
        const char *target = error == ENOENT ? path_link_target(path) : NULL;
        return refuse(reading, IMAGE_ABSENT,
                      target ? arena_format("is a dangling link to %s", target)
                             : arena_format("cannot be opened: %s", strerror(error)));
    }
    reading = read_open_file(reading, fd, path);
    close(fd);
    return reading;
}

const struct image *image_open(const char *path, enum image_failure *failure)
{
    const struct reading *reading = map_get(&by_name, path);

    if (!reading) {
        reading = read_file(path);
        map_put(&by_name, arena_format("%s", path), reading);
    }
    if (reading->image)
        return reading->image;
    if (failure)
        *failure = reading->failure;
    return FAIL(NULL, "%s %s", path, reading->problem);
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

const struct symbol *image_find(const struct image *image, const struct symbol *wanted)
{
    struct symbol *const *exports = (struct symbol *const *)image->exports.items;
    size_t first = 0;

    for (size_t end = image->exports.count; first < end;) {
        const size_t middle = (first + end) / 2;
        if (exports[middle]->hash < wanted->hash)
            first = middle + 1;
        else
            end = middle;
    }
    for (size_t i = first; i < image->exports.count && exports[i]->hash == wanted->hash; i++)
        if (serves(exports[i], wanted))
            return exports[i];
    return NULL;
}

bool image_defines(const struct image *image, const char *name)
{
    return image_find(image, &(struct symbol){.name = name, .hash = (uint32_t)elf_gnu_hash(name)});
}

const char *image_machine_name(uint16_t machine)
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

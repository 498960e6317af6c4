/*
 * Lays a stub out as one writable segment. The loader checks symbol versions in the file that has
 * the SONAME, but binds symbols in whichever file defines them. So a stub need only define the
 * versions. It has section headers because linkers open it when they follow DT_NEEDED.
 */
#include "inject/elf/stub.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"

enum {
    LARGEST_PAGE = 64 << 10, /* of aarch64 */
    SEGMENT_COUNT = 3,
};

enum stub_section {
    HASH = 1,
    SYMBOLS,
    STRINGS,
    SYMBOL_VERSIONS,
    VERSIONS,
    DYNAMIC,
    NAMES,
    SECTION_COUNT
};

static const struct {
    const char *name;
    uint32_t type, link, entry_size;
} kinds[SECTION_COUNT] = {
    [HASH] = {".hash", SHT_HASH, SYMBOLS, sizeof(Elf64_Word)},
    [SYMBOLS] = {".dynsym", SHT_DYNSYM, STRINGS, sizeof(Elf64_Sym)},
    [STRINGS] = {".dynstr", SHT_STRTAB, 0, 0},
    [SYMBOL_VERSIONS] = {".gnu.version", SHT_GNU_versym, SYMBOLS, sizeof(Elf64_Half)},
    [VERSIONS] = {".gnu.version_d", SHT_GNU_verdef, STRINGS, 0},
    [DYNAMIC] = {".dynamic", SHT_DYNAMIC, STRINGS, sizeof(Elf64_Dyn)},
    [NAMES] = {".shstrtab", SHT_STRTAB, 0, 0},
};

struct section_data {
    char *bytes;
    size_t size, capacity;
    uint64_t offset; /* in the file, and in memory */
};

struct stub_draft {
    const struct elf_file *stub;
    struct section_data sections[SECTION_COUNT];
    uint32_t names[SECTION_COUNT];
    uint64_t end;
};

static uint32_t append(struct section_data *content, const void *data, size_t size)
{
    const size_t at = content->size;

    if (!content->bytes || at + size > content->capacity) {
        content->capacity = 2 * (at + size);
        char *grown = arena_alloc(content->capacity);
        content->bytes = content->bytes ? memcpy(grown, content->bytes, at) : grown;
    }
    memcpy(content->bytes + at, data, size);
    content->size += size;
    return (uint32_t)at;
}

static uint32_t append_text(struct section_data *content, const char *text)
{
    return append(content, text, strlen(text) + 1);
}

static void add_entry(struct stub_draft *draft, int64_t tag, uint64_t value)
{
    append(&draft->sections[DYNAMIC], &(Elf64_Dyn){tag, {value}}, sizeof(Elf64_Dyn));
}

static void add_name(struct stub_draft *draft, int64_t tag, const char *name)
{
    add_entry(draft, tag, append_text(&draft->sections[STRINGS], name));
}

/* The first definition names the file itself. */
static void add_versions(struct stub_draft *draft)
{
    const struct list *versions = &draft->stub->versions;

    for (size_t i = 0; versions->count > 0 && i <= versions->count; i++) {
        const char *name = i == 0 ? draft->stub->soname : versions->items[i - 1];
        const Elf64_Verdaux aux = {.vda_name = append_text(&draft->sections[STRINGS], name)};
        const Elf64_Verdef definition = {
            .vd_version = VER_DEF_CURRENT,
            .vd_flags = i == 0 ? VER_FLG_BASE : 0,
            .vd_ndx = (Elf64_Half)(i + 1),
            .vd_cnt = 1,
            .vd_hash = (Elf64_Word)elf_hash(name),
            .vd_aux = sizeof definition,
            .vd_next = i == versions->count ? 0 : sizeof definition + sizeof aux,
        };
        append(&draft->sections[VERSIONS], &definition, sizeof definition);
        append(&draft->sections[VERSIONS], &aux, sizeof aux);
    }
}

static void place(struct stub_draft *draft, enum stub_section first, enum stub_section last)
{
    for (enum stub_section i = first; i <= last; i++) {
        draft->sections[i].offset = draft->end;
        draft->end = roundup(draft->end + draft->sections[i].size, sizeof(uint64_t));
    }
}

static void compose(struct stub_draft *draft)
{
    static const Elf64_Word one_empty_bucket[] = {1, 1, STN_UNDEF, STN_UNDEF};
    struct section_data *sections = draft->sections;
    const struct elf_file *stub = draft->stub;

    append(&sections[HASH], one_empty_bucket, sizeof one_empty_bucket);
    append(&sections[SYMBOLS], &(Elf64_Sym){0}, sizeof(Elf64_Sym));
    append(&sections[SYMBOL_VERSIONS], &(Elf64_Half){0}, sizeof(Elf64_Half));
    append_text(&sections[STRINGS], "");
    append_text(&sections[NAMES], "");
    for (enum stub_section i = HASH; i < SECTION_COUNT; i++)
        draft->names[i] = append_text(&sections[NAMES], kinds[i].name);

    add_name(draft, DT_SONAME, stub->soname);
    if (stub->filtee)
        add_name(draft, DT_FILTER, stub->filtee);
    FOR_EACH (const char, name, &stub->needed)
        add_name(draft, DT_NEEDED, name);
    add_versions(draft);

    draft->end = sizeof(Elf64_Ehdr) + SEGMENT_COUNT * sizeof(Elf64_Phdr);
    place(draft, HASH, VERSIONS);
    add_entry(draft, DT_HASH, sections[HASH].offset);
    add_entry(draft, DT_SYMTAB, sections[SYMBOLS].offset);
    add_entry(draft, DT_SYMENT, sizeof(Elf64_Sym));
    add_entry(draft, DT_STRTAB, sections[STRINGS].offset);
    add_entry(draft, DT_STRSZ, sections[STRINGS].size);
    if (stub->versions.count > 0) {
        add_entry(draft, DT_VERSYM, sections[SYMBOL_VERSIONS].offset);
        add_entry(draft, DT_VERDEF, sections[VERSIONS].offset);
        add_entry(draft, DT_VERDEFNUM, stub->versions.count + 1);
    }
    add_entry(draft, DT_NULL, 0);
    place(draft, DYNAMIC, NAMES);
}

static bool emit_section(Elf *elf, const struct stub_draft *draft, enum stub_section index)
{
    const struct section_data *content = &draft->sections[index];
    const bool unused =
        draft->stub->versions.count == 0 && (index == VERSIONS || index == SYMBOL_VERSIONS);
    const uint64_t flags = index == DYNAMIC ? SHF_ALLOC | SHF_WRITE : SHF_ALLOC;
    Elf_Scn *section = elf_newscn(elf);
    Elf64_Shdr *header = elf64_getshdr(section);
    Elf_Data *data = elf_newdata(section);

    if (!header || !data)
        return false;
    data->d_buf = content->bytes;
    data->d_size = content->size;
    data->d_align = 1;
    *header = (Elf64_Shdr){
        .sh_name = draft->names[index],
        .sh_type = unused ? SHT_PROGBITS : kinds[index].type,
        .sh_flags = index == NAMES ? 0 : flags,
        .sh_addr = index == NAMES ? 0 : content->offset,
        .sh_offset = content->offset,
        .sh_size = content->size,
        .sh_link = kinds[index].link,
        .sh_info = index == SYMBOLS,
        .sh_addralign = sizeof(uint64_t),
        .sh_entsize = kinds[index].entry_size,
    };
    if (index == VERSIONS && !unused)
        header->sh_info = (uint32_t)draft->stub->versions.count + 1;
    return true;
}

static Elf64_Phdr segment(uint32_t type, uint64_t start, uint64_t size, uint64_t alignment)
{
    return (Elf64_Phdr){type, PF_R | PF_W, start, start, start, size, size, alignment};
}

static bool emit(Elf *elf, const struct stub_draft *draft)
{
    const struct section_data *dynamic = &draft->sections[DYNAMIC];
    Elf64_Ehdr *header = elf64_newehdr(elf);
    Elf64_Phdr *segments = elf64_newphdr(elf, SEGMENT_COUNT);

    if (!header || !segments)
        return false;
    header->e_ident[EI_DATA] = ELFDATA2LSB;
    header->e_type = ET_DYN;
    header->e_machine = draft->stub->machine;
    header->e_flags = draft->stub->flags;
    header->e_version = EV_CURRENT;
    header->e_phoff = sizeof *header;
    header->e_shoff = draft->end;
    header->e_shstrndx = NAMES;
    segments[0] = segment(PT_LOAD, 0, dynamic->offset + dynamic->size, LARGEST_PAGE);
    segments[1] = segment(PT_DYNAMIC, dynamic->offset, dynamic->size, sizeof(uint64_t));
    /* Without this one, the loader would make every stack executable. */
    segments[2] = segment(PT_GNU_STACK, 0, 0, 16);

    for (enum stub_section i = HASH; i < SECTION_COUNT; i++)
        if (!emit_section(elf, draft, i))
            return false;
    elf_flagelf(elf, ELF_C_SET, ELF_F_LAYOUT);
    return elf_update(elf, ELF_C_WRITE) > 0;
}

bool stub_write(const char *path, const struct elf_file *stub)
{
    struct stub_draft draft = {.stub = stub};
    const int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0755);

    if (fd < 0)
        return FAIL(false, "cannot write %s: %m", path);
    compose(&draft);
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(fd, ELF_C_WRITE, NULL);
    const bool written =
        (elf && emit(elf, &draft)) || FAIL(false, "cannot write %s: %s: %m", path, elf_errmsg(-1));
    elf_end(elf);
    return close(fd) == 0 ? written : FAIL(false, "cannot write %s: %m", path);
}

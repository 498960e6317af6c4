/* ELF files. A stub that stands for one must read back with the same names. */
#include <stdio.h>
#include <unistd.h>

#include "base/file.h"
#include "fuzz/harness/fuzz.h"
#include "inject/elf/elf_file.h"
#include "inject/elf/stub.h"

static void check_text(const struct elf_file *elf, const char *text)
{
    const size_t size = elf->size, offset = (uintptr_t)text - (uintptr_t)elf->bytes;

    REQUIRE(!text || (offset < size && memchr(text, 0, size - offset)));
}

static void check_elf_file(const struct elf_file *elf)
{
    const char *const names[] = {elf->interpreter, elf->soname, elf->rpath, elf->runpath,
                                 elf->filtee};

    for (size_t i = 0; i < COUNT_OF(names); i++)
        check_text(elf, names[i]);
    REQUIRE(!(elf->rpath && elf->runpath) && elf->needed.count <= ELF_FILE_NEEDED_LIMIT);
    FOR_EACH (const char, name, &elf->needed)
        check_text(elf, name);
    FOR_EACH (const struct version_need, need, &elf->version_needs) {
        REQUIRE(need->library && need->version);
        check_text(elf, need->library);
        check_text(elf, need->version);
    }
    FOR_EACH (const struct symbol, symbol, &elf->imports) {
        check_text(elf, symbol->name);
        check_text(elf, symbol->version);
    }
    FOR_EACH (const struct symbol, symbol, &elf->exports) {
        check_text(elf, symbol->name);
        REQUIRE(elf_file_find(elf, symbol) || (symbol->hidden && !symbol->version));
    }
}

static void check_same_texts(const struct list *one, const struct list *other)
{
    REQUIRE(one->count == other->count);
    for (size_t i = 0; i < one->count; i++)
        REQUIRE(strcmp(one->items[i], other->items[i]) == 0);
}

/* Runs `check` on what is read from a copy of the bytes, with nothing after their end. */
static bool read_and(const char *data, size_t size, const struct elf_file *model,
                     void (*check)(const struct elf_file *elf, const struct elf_file *model))
{
    char *copy = memcpy(malloc(size), data, size);
    Elf *handle = elf_memory(copy, size);
    struct elf_file elf = {0};
    enum elf_file_failure failure;
    const bool read = dynamic_read(handle, &elf, &failure);

    if (read)
        check(&elf, model);
    elf_end(handle);
    free(copy);
    return read;
}

static void check_stub(const struct elf_file *stub, const struct elf_file *model)
{
    REQUIRE(stub->machine == model->machine && strcmp(stub->soname, model->soname) == 0);
    REQUIRE(stub->exports.count == 0 && stub->imports.count == 0);
    check_same_texts(&stub->needed, &model->needed);
    check_same_texts(&stub->versions, &model->versions);
}

static void check_with_stub(const struct elf_file *elf, const struct elf_file *unused)
{
    const char *path = fuzz_path("stub.so");
    size_t size;

    check_elf_file(elf);
    if (!elf->soname)
        return;
    REQUIRE(stub_write(path, elf));
    char *bytes = file_read(path, 1 << 30, &size);
    REQUIRE(bytes && unlink(path) == 0 && read_and(bytes, size, elf, check_stub));
    free(bytes);
}

bool fuzz_one(const char *data, size_t size)
{
    elf_version(EV_CURRENT);
    const bool read = read_and(data, size, NULL, check_with_stub) || fuzz_refused("");

    arena_clear();
    return read;
}

/* The part of a small library that is loaded, with only the tables that the loader reads. */
struct sample {
    Elf64_Ehdr header;
    Elf64_Phdr segments[3];
    Elf64_Dyn entries[18];
    Elf64_Sym symbols[5];
    Elf64_Rela relocations[2];
    struct {
        uint32_t bucket_count, first, bloom_count, shift;
        uint64_t bloom;
        uint32_t bucket, chain[2];
    } hash;
    struct {
        Elf64_Verdef entry;
        Elf64_Verdaux name;
    } definitions[3];
    Elf64_Verneed file;
    Elf64_Vernaux needs[2];
    uint16_t symbol_versions[5];
    char strings[40];
};

#define AT(member) offsetof(struct sample, member)
#define SIZE(member) sizeof(((struct sample *)0)->member)
#define GLOBAL ELF64_ST_INFO(STB_GLOBAL, STT_FUNC)

/* Offsets in the strings. */
enum {
    OWN = 1,
    OTHER = 9,
    V1 = 17,
    V2 = 20,
    F = 23,
    G = 25,
    PATH = 27
};

void fuzz_seeds(void)
{
    struct sample sample = {
        .header = {.e_ident = {0x7f, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
                   .e_type = ET_DYN,
                   .e_machine = EM_X86_64,
                   .e_version = EV_CURRENT,
                   .e_phoff = AT(segments),
                   .e_phentsize = sizeof(Elf64_Phdr),
                   .e_phnum = 3},
        .segments = {{PT_LOAD, .p_filesz = sizeof sample},
                     {PT_DYNAMIC, .p_offset = AT(entries), .p_filesz = SIZE(entries)},
                     {PT_INTERP, .p_offset = AT(strings) + OTHER, .p_filesz = 8}},
        .entries = {{DT_SONAME, {OWN}},
                    {DT_NEEDED, {OTHER}},
                    {DT_RPATH, {PATH}},
                    {DT_RUNPATH, {PATH}},
                    {DT_FILTER, {OTHER}},
                    {DT_FLAGS_1, {DF_1_NODEFLIB}},
                    {DT_STRTAB, {AT(strings)}},
                    {DT_STRSZ, {SIZE(strings)}},
                    {DT_SYMTAB, {AT(symbols)}},
                    {DT_VERSYM, {AT(symbol_versions)}},
                    {DT_VERDEF, {AT(definitions)}},
                    {DT_VERNEED, {AT(file)}},
                    {DT_RELA, {AT(relocations)}},
                    {DT_RELASZ, {SIZE(relocations)}},
                    {DT_GNU_HASH, {AT(hash)}}},
        .symbols = {{0},
                    {G, GLOBAL},
                    {V1, GLOBAL, .st_shndx = 1, .st_size = 8},
                    {F, GLOBAL, .st_shndx = 1},
                    {F, GLOBAL, .st_shndx = 1}},
        .relocations = {{.r_info = ELF64_R_INFO(1, R_X86_64_GLOB_DAT)},
                        {.r_info = ELF64_R_INFO(2, R_X86_64_COPY)}},
        .hash = {1, 3, 1, .bucket = 3, .chain = {0, 1}},
        .definitions = {{{1, VER_FLG_BASE, 1, .vd_aux = 20, .vd_next = 28}, {OWN}},
                        {{1, 0, 2, .vd_aux = 20, .vd_next = 28}, {V1}},
                        {{1, 0, 3, .vd_aux = 20}, {V2}}},
        .file = {1, 2, OTHER, .vn_aux = 16},
        .needs = {{0, 0, 4, V1, 16}, {0, VER_FLG_WEAK, 5, V2}},
        .symbol_versions = {0, 4, 5, 2, 0x8003},
        .strings = "\0liba.so\0libb.so\0V1\0V2\0f\0g\0$ORIGIN:/l",
    };

    fuzz_seed(&sample, sizeof sample);
    sample.header.e_machine = EM_AARCH64;
    sample.entries[14].d_tag = DT_HASH;
    sample.hash.first = COUNT_OF(sample.symbols);
    fuzz_seed(&sample, sizeof sample);
}

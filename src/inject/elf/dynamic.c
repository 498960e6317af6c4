/*
 * Reads names, versions and symbols through the program headers, as the loader does, because
 * section headers may have been stripped. Every address and index in the file is checked.
 */
#include "inject/elf/elf_file.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"

enum {
    VERSION_INDEX_MASK = 0x7fff,
    OLDEST_VERSION = 2,
};

struct elf_reader {
    Elf *handle;
    struct elf_file *elf;
    const Elf64_Phdr *segments;
    size_t segment_count;
    const Elf64_Dyn *entries;
    size_t entry_count;
    const char *strings;
    size_t strings_size;
    size_t text_size;     /* of the names read so far */
    struct list versions; /* struct version_need, by index; one that is defined has no library */
    bool damaged, has_long_name;
};

static const void *chunk(struct elf_reader *reader, uint64_t offset, uint64_t size, Elf_Type type)
{
    const bool fits = offset <= reader->elf->size && size <= reader->elf->size - offset;
    const Elf_Data *data =
        fits ? elf_getdata_rawchunk(reader->handle, (int64_t)offset, size, type) : NULL;

    reader->damaged |= !data;
    return data ? data->d_buf : NULL;
}

/* The bytes that would be loaded at `address`, or NULL. They may not be aligned. */
static const char *bytes_at(struct elf_reader *reader, uint64_t address, uint64_t size)
{
    for (size_t i = 0; i < reader->segment_count; i++) {
        const Elf64_Phdr *segment = &reader->segments[i];
        const uint64_t within = address - segment->p_vaddr;
        if (segment->p_type == PT_LOAD && within < segment->p_filesz &&
            size <= segment->p_filesz - within)
            return reader->elf->bytes + segment->p_offset + within;
    }
    reader->damaged = true;
    return NULL;
}

static bool fetch(struct elf_reader *reader, uint64_t address, void *out, size_t size)
{
    const char *bytes = bytes_at(reader, address, size);

    if (bytes)
        memcpy(out, bytes, size);
    return bytes != NULL;
}

static uint64_t value_of(const struct elf_reader *reader, int64_t tag)
{
    for (size_t i = 0; i < reader->entry_count; i++)
        if (reader->entries[i].d_tag == tag)
            return reader->entries[i].d_un.d_val;
    return 0;
}

static const char *string_at(struct elf_reader *reader, uint64_t offset)
{
    const size_t room = offset < reader->strings_size ? reader->strings_size - offset : 0;
    const size_t length = room && !reader->damaged
                              ? strnlen(reader->strings + offset, MIN(room, ELF_FILE_NAME_LIMIT))
                              : 0;

    reader->text_size += length;
    reader->has_long_name |= length == ELF_FILE_NAME_LIMIT;
    reader->damaged |=
        length == room || reader->has_long_name || reader->text_size > ELF_FILE_TEXT_LIMIT;
    return reader->damaged ? "" : reader->strings + offset;
}

static bool read_segments(struct elf_reader *reader)
{
    const size_t size = reader->elf->size;

    for (size_t i = 0; i < reader->segment_count; i++) {
        const Elf64_Phdr *segment = &reader->segments[i];
        if (segment->p_filesz == 0)
            continue;
        if (segment->p_offset > size || segment->p_filesz > size - segment->p_offset)
            return FAIL(false, "is cut short at %zu bytes", size);

        const char *start = reader->elf->bytes + segment->p_offset;
        if (segment->p_type == PT_INTERP && memchr(start, 0, segment->p_filesz))
            reader->elf->interpreter = start;
        if (segment->p_type != PT_DYNAMIC)
            continue;
        const size_t room = segment->p_filesz / sizeof(Elf64_Dyn);
        reader->entries = chunk(reader, segment->p_offset, room * sizeof(Elf64_Dyn), ELF_T_DYN);
        reader->entry_count = 0;
        while (reader->entries && reader->entry_count < room &&
               reader->entries[reader->entry_count].d_tag != DT_NULL)
            reader->entry_count++;
    }
    return reader->entry_count > 0 || FAIL(false, "is not dynamically linked");
}

static void read_names(struct elf_reader *reader)
{
    struct elf_file *elf = reader->elf;

    for (size_t i = 0; i < reader->entry_count; i++) {
        const int64_t tag = reader->entries[i].d_tag;
        const uint64_t value = reader->entries[i].d_un.d_val;
        if (tag == DT_NEEDED)
            list_add(&elf->needed, string_at(reader, value));
        else if (tag == DT_SONAME)
            elf->soname = string_at(reader, value);
        else if (tag == DT_RPATH)
            elf->rpath = string_at(reader, value);
        else if (tag == DT_RUNPATH)
            elf->runpath = string_at(reader, value);
        else if (tag == DT_FILTER)
            elf->filtee = string_at(reader, value);
    }
    if (elf->runpath)
        elf->rpath = NULL;
    elf->no_default_folders = value_of(reader, DT_FLAGS_1) & DF_1_NODEFLIB;
}

static struct version_need *index_version(struct elf_reader *reader, size_t index, uint32_t name)
{
    struct version_need *version = ARENA_NEW(struct version_need);

    version->version = string_at(reader, name);
    index &= VERSION_INDEX_MASK;
    while (reader->versions.count <= index)
        list_add(&reader->versions, NULL);
    reader->damaged |= reader->versions.items[index] != NULL;
    reader->versions.items[index] = version;
    return version;
}

static void read_version_definitions(struct elf_reader *reader)
{
    Elf64_Verdef entry;
    Elf64_Verdaux name;

    for (uint64_t at = value_of(reader, DT_VERDEF); at && !reader->damaged;) {
        if (!fetch(reader, at, &entry, sizeof entry) ||
            !fetch(reader, at + entry.vd_aux, &name, sizeof name))
            return;
        if (!(entry.vd_flags & VER_FLG_BASE))
            list_add(&reader->elf->versions,
                     index_version(reader, entry.vd_ndx, name.vda_name)->version);
        at = entry.vd_next ? at + entry.vd_next : 0;
    }
}

static void read_version_needs(struct elf_reader *reader)
{
    Elf64_Verneed library;
    Elf64_Vernaux entry;

    for (uint64_t at = value_of(reader, DT_VERNEED);
         at && fetch(reader, at, &library, sizeof library);) {
        for (uint64_t inner = at + library.vn_aux; inner;) {
            if (!fetch(reader, inner, &entry, sizeof entry) || reader->damaged)
                return;
            struct version_need *need = index_version(reader, entry.vna_other, entry.vna_name);
            need->library = string_at(reader, library.vn_file);
            need->weak = entry.vna_flags & VER_FLG_WEAK;
            list_add(&reader->elf->version_needs, need);
            inner = entry.vna_next ? inner + entry.vna_next : 0;
        }
        at = library.vn_next ? at + library.vn_next : 0;
    }
}

/* ELF does not state the number of symbols, but the hash table covers the last exported one. */
static uint64_t count_hashed_symbols(struct elf_reader *reader)
{
    const uint64_t classic = value_of(reader, DT_HASH), gnu = value_of(reader, DT_GNU_HASH);
    uint32_t header[4], word = 0;
    uint64_t last = 0;

    if (classic)
        return fetch(reader, classic + sizeof word, &word, sizeof word) ? word : 0;
    if (!gnu || !fetch(reader, gnu, header, sizeof header))
        return 0;

    const uint64_t bucket_count = header[0], first = header[1];
    const uint64_t buckets = gnu + sizeof header + header[2] * sizeof(uint64_t);
    for (uint64_t i = 0; i < bucket_count && fetch(reader, buckets + 4 * i, &word, 4); i++)
        last = MAX(last, word);
    if (last < first)
        return first;
    while (fetch(reader, buckets + 4 * (bucket_count + last - first), &word, 4) && !(word & 1))
        last++;
    return last + 1;
}

static size_t most_symbols(const struct elf_reader *reader)
{
    return reader->elf->size / sizeof(Elf64_Sym);
}

/* Returns the number of symbols that relocations cover, and marks those with copy relocations. */
static uint64_t scan_relocations(struct elf_reader *reader, int64_t tag, int64_t size_tag,
                                 bool *copied)
{
    const uint32_t copy = reader->elf->machine == EM_AARCH64 ? R_AARCH64_COPY : R_X86_64_COPY;
    const uint64_t size = value_of(reader, size_tag);
    const char *table = size ? bytes_at(reader, value_of(reader, tag), size) : NULL;
    uint64_t count = 0;

    for (size_t i = 0; table && i < size / sizeof(Elf64_Rela); i++) {
        Elf64_Rela entry;
        memcpy(&entry, table + i * sizeof entry, sizeof entry);
        count = MAX(count, ELF64_R_SYM(entry.r_info) + 1);
        if (ELF64_R_TYPE(entry.r_info) == copy && ELF64_R_SYM(entry.r_info) < most_symbols(reader))
            copied[ELF64_R_SYM(entry.r_info)] = true;
    }
    return count;
}

static void add_symbol(struct elf_reader *reader, const Elf64_Sym *raw, uint16_t versym,
                       bool copied)
{
    const size_t index = versym & VERSION_INDEX_MASK;
    const struct version_need *version =
        index < reader->versions.count ? reader->versions.items[index] : NULL;
    struct symbol *symbol = ARENA_NEW(struct symbol);

    symbol->name = string_at(reader, raw->st_name);
    symbol->hash = (uint32_t)elf_gnu_hash(symbol->name);
    symbol->version = version ? version->version : NULL;
    symbol->library = version ? version->library : NULL;
    symbol->size = raw->st_size;
    symbol->weak = ELF64_ST_BIND(raw->st_info) == STB_WEAK && !copied;
    symbol->hidden = versym != index && index > OLDEST_VERSION;
    symbol->copied = copied;
    list_add(raw->st_shndx == SHN_UNDEF || copied ? &reader->elf->imports : &reader->elf->exports,
             symbol);
}

static int compare_hashes(const void *a, const void *b)
{
    const uint32_t first = (*(struct symbol *const *)a)->hash;
    const uint32_t second = (*(struct symbol *const *)b)->hash;

    return (first > second) - (first < second);
}

static void read_symbols(struct elf_reader *reader)
{
    struct list *exports = &reader->elf->exports;
    bool *copied = arena_alloc(most_symbols(reader) * sizeof *copied);
    const uint64_t for_data = scan_relocations(reader, DT_RELA, DT_RELASZ, copied);
    const uint64_t for_calls = scan_relocations(reader, DT_JMPREL, DT_PLTRELSZ, copied);
    const uint64_t hashed = count_hashed_symbols(reader);
    const uint64_t table = value_of(reader, DT_SYMTAB), versyms = value_of(reader, DT_VERSYM);

    for (uint64_t i = 1; i < MAX(hashed, MAX(for_data, for_calls)) && !reader->damaged; i++) {
        Elf64_Sym raw;
        uint16_t versym = 0;
        if (fetch(reader, table + i * sizeof raw, &raw, sizeof raw) &&
            ELF64_ST_BIND(raw.st_info) != STB_LOCAL &&
            (!versyms || fetch(reader, versyms + i * sizeof versym, &versym, sizeof versym)))
            add_symbol(reader, &raw, versym, i < most_symbols(reader) && copied[i]);
    }
    if (exports->count > 0)
        qsort(exports->items, exports->count, sizeof(void *), compare_hashes);
}

static bool read_header(struct elf_reader *reader, enum elf_file_failure *failure)
{
    struct elf_file *elf = reader->elf;
    const char *ident = elf_getident(reader->handle, NULL);
    const bool foreign = ident && (ident[EI_CLASS] != ELFCLASS64 || ident[EI_DATA] != ELFDATA2LSB);

    *failure = foreign ? ELF_FILE_FOREIGN : ELF_FILE_BROKEN;
    if (foreign)
        return FAIL(false, "is for another machine: 32-bit or big-endian");
    const Elf64_Ehdr *header = ident ? elf64_getehdr(reader->handle) : NULL;
    elf->bytes = header ? elf_rawfile(reader->handle, &elf->size) : NULL;
    if (!elf->bytes)
        return FAIL(false, "is cut short or damaged in its ELF header");
    if (header->e_type != ET_DYN && header->e_type != ET_EXEC)
        return FAIL(false, "is neither a program nor a shared library");
    if (header->e_phnum > ELF_FILE_SEGMENT_LIMIT)
        return FAIL(false, "has more than the limit of %d segments", ELF_FILE_SEGMENT_LIMIT);

    elf->machine = header->e_machine;
    elf->flags = header->e_flags;
    reader->segment_count = header->e_phnum;
    reader->segments =
        chunk(reader, header->e_phoff, header->e_phnum * sizeof(Elf64_Phdr), ELF_T_PHDR);
    return reader->segments || FAIL(false, "is cut short at %zu bytes", elf->size);
}

static bool is_within_limits(const struct elf_reader *reader)
{
    const struct elf_file *elf = reader->elf;

    if (elf->needed.count > ELF_FILE_NEEDED_LIMIT)
        return FAIL(false, "needs more than the limit of %d libraries", ELF_FILE_NEEDED_LIMIT);
    if (elf->versions.count + elf->version_needs.count > ELF_FILE_VERSION_LIMIT)
        return FAIL(false, "has more than the limit of %d versions", ELF_FILE_VERSION_LIMIT);
    if (reader->has_long_name)
        return FAIL(false, "has a name or search path past the limit of %d MiB",
                    ELF_FILE_NAME_LIMIT >> 20);
    return reader->text_size <= ELF_FILE_TEXT_LIMIT ||
           FAIL(false, "has names past the limit of %d MiB in all", ELF_FILE_TEXT_LIMIT >> 20);
}

bool dynamic_read(Elf *handle, struct elf_file *elf, enum elf_file_failure *failure)
{
    struct elf_reader reader = {.handle = handle, .elf = elf};

    if (!read_header(&reader, failure) || !read_segments(&reader))
        return false;

    reader.strings_size = value_of(&reader, DT_STRSZ);
    reader.strings = bytes_at(&reader, value_of(&reader, DT_STRTAB), reader.strings_size);
    if (reader.strings) {
        read_names(&reader);
        read_version_definitions(&reader);
        read_version_needs(&reader);
        read_symbols(&reader);
    }
    if (!is_within_limits(&reader))
        return false;
    return !reader.damaged || FAIL(false, "is damaged: its dynamic tables point outside it");
}

/* Reading ELF files that may be damaged in any way, and writing stubs. */
#include "support/test.h"

#include <dlfcn.h>
#include <elf.h>
#include <stdio.h>

#include "base/error.h"
#include "base/file.h"
#include "inject/common/path.h"
#include "inject/elf/elf_file.h"
#include "inject/elf/stub.h"
#include "inject/loader/loader.h"

/* Small, and it has symbols, versions that it defines and versions that it needs. */
static const struct elf_file *sample(void)
{
    const struct loader *loader = loader_of_host();
    assert_non_null(loader);
    const struct list *paths = map_get(&loader->cache, "libdl.so.2");
    assert_non_null(paths);

    FOR_EACH (const char, path, paths) {
        const struct elf_file *elf = elf_file_open(path, NULL);
        if (elf && elf->machine == loader->elf->machine)
            return elf;
    }
    abort();
}

static const struct elf_file *reopened(const char *folder, size_t number, const char *bytes,
                                       size_t size)
{
    const char *path = arena_format("%s/%zu.so", folder, number);

    assert_true(file_replace(path, bytes, size, 0644));
    const struct elf_file *elf = elf_file_open(path, NULL);
    if (!elf)
        assert_contains(weft_last_error(), path);
    return elf;
}

static void test_section_headers_are_not_needed(void **state)
{
    const struct elf_file *whole = sample();
    char *bytes = memcpy(arena_alloc(whole->size), whole->bytes, whole->size);
    Elf64_Ehdr *header = (Elf64_Ehdr *)bytes;
    const size_t size = header->e_shoff;

    header->e_shoff = header->e_shnum = header->e_shstrndx = 0;
    const struct elf_file *bare = reopened(test_folder(), 0, bytes, size);
    assert_non_null(bare);
    assert_string_equal(bare->soname, "libdl.so.2");
    assert_true(bare->exports.count > 0 && bare->imports.count > 0 && bare->versions.count > 0);
    assert_int_equal(bare->exports.count, whole->exports.count);
    assert_true(list_has_text(&bare->needed, "libc.so.6"));
}

static void test_a_file_cut_within_what_is_loaded_is_refused(void **state)
{
    const struct elf_file *whole = sample();
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)whole->bytes;
    const Elf64_Phdr *segments = (const Elf64_Phdr *)(whole->bytes + header->e_phoff);
    const char *folder = test_folder();
    size_t end = 0;

    for (size_t i = 0; i < header->e_phnum; i++)
        end = MAX(end, segments[i].p_offset + segments[i].p_filesz);
    for (size_t size = SELFMAG; size < end; size += 1 + size / 16) {
        assert_null(reopened(folder, size, whole->bytes, size));
        assert_contains(weft_last_error(), "cut short");
    }
}

/* A read out of bounds is caught only in a build with sanitizers. */
static void test_random_damage_is_refused_or_read_within_bounds(void **state)
{
    const struct elf_file *whole = sample();
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)whole->bytes;
    const Elf64_Phdr *segments = (const Elf64_Phdr *)(whole->bytes + header->e_phoff);
    const char *folder = test_folder();
    char *bytes = arena_alloc(whole->size);
    unsigned seed = 1;
    size_t refused = 0, runs = 1000;

    for (size_t run = 0; run < runs; run++) {
        memcpy(bytes, whole->bytes, whole->size);
        for (int hits = 0; hits < 6; hits++) {
            const Elf64_Phdr *segment = &segments[rand_r(&seed) % header->e_phnum];
            if (segment->p_filesz > 0)
                bytes[segment->p_offset + rand_r(&seed) % segment->p_filesz] = (char)rand_r(&seed);
        }
        const struct elf_file *elf = reopened(folder, run, bytes, whole->size);
        refused += !elf;
        for (size_t i = 0; elf && i < elf->exports.count; i++) {
            const struct symbol *symbol = elf->exports.items[i];
            assert_true(symbol->hidden || elf_file_find(elf, symbol));
        }
    }
    assert_in_range(refused, 1, runs - 1);
}

static void test_a_loader_tells_its_own_directories_and_preloads(void **state)
{
    static const char usual[] = "/etc/ld.so.preload", text[] = "liba.so:libb.so # libc.so\nlibd.so";
    const struct loader *host = loader_of_host();
    const char *folder = test_folder(), *preload = path_join(folder, "ld.so.preload");
    char *bytes = memcpy(arena_alloc(host->elf->size), host->elf->bytes, host->elf->size);
    char *name = memmem(bytes, host->elf->size, usual, sizeof usual);

    assert_non_null(name);
    memcpy(name, preload, strlen(preload) + 1); /* over other strings: this copy is never run */
    assert_true(file_replace(preload, text, strlen(text), 0644));
    assert_non_null(reopened(folder, 0, bytes, host->elf->size));

    const struct loader *loader = loader_open(path_join(folder, "0.so"));
    assert_non_null(loader);
    assert_string_equal(list_summary(&loader->preloads), "liba.so, libb.so and libd.so");
    assert_true(path_exists(path_join(loader->folders.items[0], "libc.so.6")));
    assert_null(loader_open(sample()->path));
}

static void test_a_stub_reads_back_and_loads(void **state)
{
    const char *path = path_join(test_folder(), "libstub.so.1");
    struct elf_file stub = {.machine = sample()->machine, .soname = "libstub.so.1"};

    list_add(&stub.needed, "libm.so.6");
    list_add(&stub.versions, "STUB_1");
    list_add(&stub.versions, "STUB_2");
    assert_true(stub_write(path, &stub));
    assert_false(stub_write(path, &stub));

    const struct elf_file *read = elf_file_open(path, NULL);
    assert_non_null(read);
    assert_string_equal(read->soname, "libstub.so.1");
    assert_string_equal(list_summary(&read->versions), "STUB_1 and STUB_2");
    assert_int_equal(read->exports.count, 0);

    void *handle = dlopen(path, RTLD_NOW);
    assert_non_null(handle);
    assert_non_null(dlsym(handle, "cos"));
    dlclose(handle);
}

TEST_MAIN(cmocka_unit_test(test_section_headers_are_not_needed),
          cmocka_unit_test(test_a_file_cut_within_what_is_loaded_is_refused),
          cmocka_unit_test(test_random_damage_is_refused_or_read_within_bounds),
          cmocka_unit_test(test_a_loader_tells_its_own_directories_and_preloads),
          cmocka_unit_test(test_a_stub_reads_back_and_loads))

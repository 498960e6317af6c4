/* The limits of docs/injection.md on an ELF file. Each file starts as a stub. */
#include "support/test.h"

#include <elf.h>

#include "base/error.h"
#include "base/file.h"
#include "inject/common/path.h"
#include "inject/elf/elf_file.h"
#include "inject/elf/stub.h"

static const struct elf_file *written(struct elf_file stub)
{
    const char *path = path_join(test_folder(), "libstub.so");

    stub.machine = EM_X86_64;
    stub.soname = "";
    assert_true(stub_write(path, &stub));
    return elf_file_open(path, NULL);
}

static const struct elf_file *rewritten(const char *bytes, size_t size)
{
    const char *path = path_join(test_folder(), "libstub.so");

    assert_true(file_replace(path, bytes, size, 0644));
    return elf_file_open(path, NULL);
}

/* The first has `first_length` letters, and the others one. */
static struct list names(size_t count, size_t first_length)
{
    struct list list = {0};

    list_add(&list, memset(arena_alloc(first_length + 1), 'a', first_length));
    while (list.count < count)
        list_add(&list, "b");
    return list;
}

static void assert_refused(const struct elf_file *elf, const char *cause)
{
    assert_null(elf);
    assert_contains(weft_last_error(), cause);
}

static void test_libraries_versions_and_a_name(void **state)
{
    test_cap();
    assert_non_null(
        written((struct elf_file){.needed = names(4096, 1), .versions = names(4096, 1)}));
    assert_refused(written((struct elf_file){.needed = names(4097, 1)}), "limit of 4096 libraries");
    assert_refused(written((struct elf_file){.versions = names(4097, 1)}),
                   "limit of 4096 versions");
    assert_non_null(written((struct elf_file){.needed = names(1, (1 << 20) - 1)}));
    assert_refused(written((struct elf_file){.needed = names(1, 1 << 20)}), "limit of 1 MiB");
}

/* A file of about 512 KiB that needs one long name `count` times. */
static const struct elf_file *with_overlapping_names(size_t count)
{
    const struct elf_file *stub = written((struct elf_file){.needed = names(count, 512 << 10)});
    char *bytes = memcpy(arena_alloc(stub->size), stub->bytes, stub->size);
    const Elf64_Phdr *segment = (Elf64_Phdr *)(bytes + ((Elf64_Ehdr *)bytes)->e_phoff);
    const Elf64_Dyn *first = NULL;

    while (segment->p_type != PT_DYNAMIC)
        segment++;
    for (Elf64_Dyn *entry = (Elf64_Dyn *)(bytes + segment->p_offset); entry->d_tag; entry++)
        if (entry->d_tag == DT_NEEDED)
            *entry = *(first = first ? first : entry);
    return rewritten(bytes, stub->size);
}

static void test_all_names_together(void **state)
{
    test_cap();
    assert_non_null(with_overlapping_names(512));
    assert_refused(with_overlapping_names(513), "limit of 256 MiB in all");
}

/* Its program headers move to its end, where empty ones follow them. */
static const struct elf_file *with_segments(uint16_t count)
{
    const struct elf_file *stub = written((struct elf_file){0});
    const size_t end = roundup(stub->size, 8), size = end + count * sizeof(Elf64_Phdr);
    char *bytes = memcpy(arena_alloc(size), stub->bytes, stub->size);
    Elf64_Ehdr *header = (Elf64_Ehdr *)bytes;

    memcpy(bytes + end, bytes + header->e_phoff, header->e_phnum * sizeof(Elf64_Phdr));
    header->e_phoff = end;
    header->e_phnum = count;
    return rewritten(bytes, size);
}

static void test_segments(void **state)
{
    test_cap();
    assert_non_null(with_segments(256));
    assert_refused(with_segments(257), "limit of 256 segments");
}

TEST_MAIN(cmocka_unit_test(test_libraries_versions_and_a_name),
          cmocka_unit_test(test_all_names_together), cmocka_unit_test(test_segments))

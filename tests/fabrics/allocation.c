/* Once a link has warmed up, a transfer allocates nothing at either end. */
#include "fabrics/fixture.h"

static size_t allocations;

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
void __sanitizer_malloc_hook(const volatile void *pointer, size_t size);

void __sanitizer_malloc_hook(const volatile void *pointer, size_t size)
{
    allocations++;
}
#else
void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *pointer, size_t size);

void *malloc(size_t size)
{
    allocations++;
    return __libc_malloc(size);
}

void *calloc(size_t count, size_t size)
{
    allocations++;
    return __libc_calloc(count, size);
}

void *realloc(void *pointer, size_t size)
{
    allocations++;
    return __libc_realloc(pointer, size);
}
#endif

static void test_a_transfer_allocates_nothing(void **state)
{
    for (int i = 0; i < 12; i++) {
        const struct format format = {i & 1 ? AUDIO : V210, 640, 360, .history_ms = 80};
        const char *provider = ((const char *[])LOCAL_PROVIDERS)[i / 2 % 4];
        const size_t at_start = allocations;
        struct side *target = target_open(format, provider, ""),
                    *source = source_open(format, provider, "");

        if (i & 8)
            edit_info(target, "weft", NULL);
        join(source, target);
        const uint64_t next = stream(source, target, FIRST);
        const size_t warm = allocations;
        assert_true(warm > at_start);
        stream(source, target, next);
        assert_int_equal(allocations, warm);
    }
}

TEST_MAIN(cmocka_unit_test(test_a_transfer_allocates_nothing))

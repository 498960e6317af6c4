/* What every C test includes: cmocka, a main that runs one case, and a scratch folder. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "base/util.h"

/* cmocka leaves a failed test by longjmp, which the analyzer cannot see from its prototypes. */
#ifdef __clang_analyzer__
#undef assert_true
#undef assert_false
#undef assert_non_null
#undef assert_int_equal
#undef fail_msg
#define assert_true(condition) ((condition) ? (void)0 : abort())
#define assert_false(condition) assert_true(!(condition))
#define assert_non_null(pointer) assert_true((pointer) != NULL)
#define assert_int_equal(a, b) assert_true((uintmax_t)(a) == (uintmax_t)(b))
#define fail_msg(...) (print_error(__VA_ARGS__), abort())
#endif

#define assert_contains(text, part)                                                                \
    do {                                                                                           \
        const char *text_ = (text);                                                                \
        if (!strstr(text_, part))                                                                  \
            fail_msg("\"%s\" lacks \"%s\"", text_, part);                                          \
    } while (0)

/* Runs the case that argv[1] names, without its "test_", or else all. */
int test_main(int argc, char **argv, const struct CMUnitTest *cases, size_t count);

#define TEST_MAIN(...)                                                                             \
    int main(int argc, char **argv)                                                                \
    {                                                                                              \
        static const struct CMUnitTest cases[] = {__VA_ARGS__};                                    \
        return test_main(argc, argv, cases, COUNT_OF(cases));                                      \
    }

/* Ends the running case as skipped. */
_Noreturn void test_skip(const char *why, ...) PRINTF_LIKE(1, 2);

/* Runs `cleanup` after the last case, before the folders are removed. A later call replaces it. */
void test_at_end(void (*cleanup)(void));

/* Limits the process to 128 MiB of private memory and 10 s of CPU, unless it is sanitized. */
void test_cap(void);

/* A new empty folder on tmpfs, removed when the program ends. */
const char *test_folder(void);

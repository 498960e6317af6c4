/*
 * What a fuzz target defines, and what it may use. The same target is linked with libFuzzer by
 * scripts/fuzz, and with replay.c for the ordinary tests.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/text.h"

/* Runs one input, which has a NUL after its end. Returns whether the product took it as good. */
bool fuzz_one(const char *data, size_t size);

/* Calls fuzz_seed() with good inputs. The replay fails if one is not taken. */
void fuzz_seeds(void);

void fuzz_seed(const void *data, size_t size);

/* With ' for each ", so that it reads well in C. */
void fuzz_seed_json(const char *format, ...) PRINTF_LIKE(1, 2);

/* Declares the stand-in for a function that CMakeLists.txt has the linker wrap. */
#define WRAPS(name) __typeof__(name) __wrap_##name

#define REQUIRE(condition) ((condition) ? (void)0 : fuzz_fail(__FILE__, __LINE__, #condition))
_Noreturn void fuzz_fail(const char *file, int line, const char *condition);

/* Requires a last error, set during this input, that contains `part`. Returns false. */
bool fuzz_refused(const char *part);

/* A folder on tmpfs for this process, and the path of `name` in it, which lasts for four calls. */
const char *fuzz_folder(void);
const char *fuzz_path(const char *name);

/* Writes the file `name` there, and returns its path. */
const char *fuzz_file(const char *name, const void *data, size_t size);

/* An input that is a script. Past its end it gives zeros. */
struct fuzz_script {
    const char *data;
    size_t left;
};

/* A little-endian number of up to 8 bytes. */
uint64_t fuzz_take(struct fuzz_script *script, size_t size);

/* Up to `*size` bytes, after which `*size` says how many there were. */
const char *fuzz_take_bytes(struct fuzz_script *script, size_t *size);

/* A seed that is being put together. */
struct fuzz_draft {
    char data[1 << 14];
    size_t size;
};

void fuzz_put(struct fuzz_draft *draft, uint64_t number, size_t size);
void fuzz_put_bytes(struct fuzz_draft *draft, const void *data, size_t size);

/* ---- Between the harness's own files ---- */

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Makes the folder, and shuts the process off from the network. False if it cannot be shut off. */
bool fuzz_start(void);
bool fuzz_run(const void *data, size_t size);
void fuzz_each_seed(void (*take)(const void *data, size_t size));

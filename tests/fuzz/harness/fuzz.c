/* Runs inputs, and gives targets their checks, files and scripts. */
#include "fuzz/harness/fuzz.h"

#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "base/file.h"
#include "base/tree.h"
#include "fuzz/harness/offline.h"

static char folder[] = "/dev/shm/weft-fuzz.XXXXXX";
static void (*take_seed)(const void *data, size_t size);

void fuzz_fail(const char *file, int line, const char *condition)
{
    fprintf(stderr, "%s:%d: not so: %s\nthe last error: %s\n", file, line, condition,
            weft_last_error());
    abort();
}

bool fuzz_refused(const char *part)
{
    REQUIRE(*weft_last_error() && strstr(weft_last_error(), part));
    return false;
}

const char *fuzz_folder(void)
{
    return folder;
}

const char *fuzz_path(const char *name)
{
    static char paths[4][PATH_MAX];
    static size_t next;
    char *path = paths[next++ % COUNT_OF(paths)];

    snprintf(path, PATH_MAX, "%s/%s", folder, name);
    return path;
}

const char *fuzz_file(const char *name, const void *data, size_t size)
{
    const char *path = fuzz_path(name);
    const int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);

    REQUIRE(fd >= 0 && file_write_all(fd, data, size));
    close(fd);
    return path;
}

static void remove_folder(void)
{
    tree_remove(folder);
}

const char *fuzz_take_bytes(struct fuzz_script *script, size_t *size)
{
    const char *bytes = script->data;

    *size = MIN(*size, script->left);
    script->data += *size;
    script->left -= *size;
    return bytes;
}

uint64_t fuzz_take(struct fuzz_script *script, size_t size)
{
    const char *bytes = fuzz_take_bytes(script, &size);
    uint64_t number = 0;

    memcpy(&number, bytes, size);
    return number;
}

void fuzz_put_bytes(struct fuzz_draft *draft, const void *data, size_t size)
{
    REQUIRE(size <= sizeof draft->data - draft->size);
    memcpy(draft->data + draft->size, data, size);
    draft->size += size;
}

void fuzz_put(struct fuzz_draft *draft, uint64_t number, size_t size)
{
    fuzz_put_bytes(draft, &number, size);
}

void fuzz_seed(const void *data, size_t size)
{
    take_seed(data, size);
}

void fuzz_seed_json(const char *format, ...)
{
    va_list arguments;
    char *text;

    va_start(arguments, format);
    REQUIRE(vasprintf(&text, format, arguments) >= 0);
    va_end(arguments);
    for (char *quote = text; (quote = strchr(quote, '\''));)
        *quote = '"';
    fuzz_seed(text, strlen(text));
    free(text);
}

void fuzz_each_seed(void (*take)(const void *data, size_t size))
{
    take_seed = take;
    fuzz_seeds();
}

static void check_log_line(void *context, weft_log_level level, const char *line)
{
    REQUIRE(text_is_printable(line));
}

bool fuzz_start(void)
{
    REQUIRE(mkdtemp(folder) && atexit(remove_folder) == 0);
    weft_set_log(WEFT_LOG_DEBUG, check_log_line, NULL);
    return offline_enforce();
}

bool fuzz_run(const void *data, size_t size)
{
    char *copy = malloc(size + 1);

    REQUIRE(copy);
    memcpy(copy, data, size);
    copy[size] = '\0';
    weft_error_set("%s", "");
    const bool taken = fuzz_one(copy, size);
    free(copy);
    return taken;
}

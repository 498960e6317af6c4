/*
 * A client of PMI-1, which the mpiexec of MPICH and of Intel MPI, and srun --mpi=pmi2, offer on the
 * socket PMI_FD. Each request and each answer is a line of NAME=VALUE words. Values are short and
 * cannot hold spaces, so a text is stored as numbered pieces of hexadecimal.
 */
#include <inttypes.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include "base/error.h"
#include "base/json.h"
#include "base/text.h"
#include "diagnose/hints/settings.h"
#include "diagnose/probe/launcher.h"

enum {
    PIECE = 256, /* bytes of text; these launchers take values of 1023 characters or more */
    LINE = 2048,
    FIRST_ANSWER_MS = 60000,
    FOR_EVER = -1,
};

static char space[256];

/* Returns the answer, which lasts until the next request; or "" if there is none. */
PRINTF_LIKE(2, 3) static const char *request(int wait_ms, const char *format, ...)
{
    static char line[LINE];
    const char *variable = getenv("PMI_FD");
    va_list arguments;
    uint64_t number;

    va_start(arguments, format);
    const int size = vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    if (!variable || !text_to_u64(variable, 0, INT32_MAX, &number) || size >= LINE ||
        send((int)number, line, (size_t)size, MSG_NOSIGNAL) != size)
        return "";

    struct pollfd answer = {.fd = (int)number, .events = POLLIN};
    for (size_t used = 0; used < sizeof line && poll(&answer, 1, wait_ms) > 0;) {
        const ssize_t got = recv(answer.fd, line + used, sizeof line - used, 0);
        if (got <= 0)
            break;
        used += (size_t)got;
        if (line[used - 1] == '\n') {
            line[used - 1] = '\0';
            return line;
        }
    }
    return "";
}

/* `word` is such as " value=". The result is empty if the answer lacks it, or reports an error. */
static void take_word(const char *answer, const char *word, char *value, size_t size)
{
    const char *status = strstr(answer, " rc="), *found = strstr(answer, word);

    found = found && (!status || status[4] == '0') ? found + strlen(word) : "";
    text_copy(value, MIN(size, strcspn(found, " ") + 1), found);
}

static const char *ask_for_space(void)
{
    take_word(request(FIRST_ANSWER_MS, "cmd=get_my_kvsname\n"), " kvsname=", space, sizeof space);
    return space;
}

/* Hydra answers this before `init`, which is left for the program to send. Slurm would not. */
const char *launcher_hydra_job(void)
{
    return getenv("MPI_LOCALRANKID") ? ask_for_space() : "";
}

static bool join(uint32_t *rank, uint32_t *size)
{
    *rank = (uint32_t)settings_rank();
    *size = settings_size();
    if (*rank >= *size ||
        !strstr(request(FIRST_ANSWER_MS, "cmd=init pmi_version=1 pmi_subversion=1\n"),
                "cmd=response_to_init") ||
        !*ask_for_space())
        return FAIL(false, "cannot reach the launcher through PMI; --local does without");
    return true;
}

/* A piece starts with + if another follows, and with a dot if not. */
static void publish(const char *name, const char *text)
{
    char hex[2 * PIECE + 1];
    size_t piece = 0;

    do {
        hex[0] = '\0';
        for (size_t i = 0; i < PIECE && *text; i++)
            snprintf(hex + 2 * i, 3, "%02hhx", *text++);
        request(FOR_EVER, "cmd=put kvsname=%s key=%s-%" PRId64 "-%zu value=%c%s\n", space, name,
                settings_rank(), piece++, *text ? '+' : '.', hex);
    } while (*text);
    request(FOR_EVER, "cmd=barrier_in\n");
}

static char *fetch(uint32_t rank, const char *name)
{
    char value[2 * PIECE + 2] = "+", *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);

    for (size_t piece = 0; out && *value == '+' && piece < JSON_SIZE_LIMIT / PIECE; piece++) {
        take_word(request(FOR_EVER, "cmd=get kvsname=%s key=%s-%" PRIu32 "-%zu\n", space, name,
                          rank, piece),
                  " value=", value, sizeof value);
        for (const char *hex = value + 1; *value && hex[0] && hex[1]; hex += 2)
            fputc((int)strtoul((char[]){hex[0], hex[1], '\0'}, NULL, 16), out);
    }
    if (out)
        fclose(out);
    return text ? text : strdup("");
}

static void leave(void)
{
    request(FOR_EVER, "cmd=barrier_in\n");
    request(FOR_EVER, "cmd=finalize\n");
}

const struct launcher launcher_pmi = {join, publish, fetch, leave};

#include "diagnose/shim/config.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"

enum {
    DEFAULT_PEER_TIMEOUT_S = 10,
    LONGEST_PEER_TIMEOUT_S = 86400
};

static struct shim_config settings = {.valid = true};

/* A copy, as the program may change its environment later. */
static const char *variable(const char *name)
{
    const char *value = secure_getenv(name);

    return value && *value ? strdup(value) : NULL;
}

/* Returns the index of the variable's value among `words`, which end with NULL. */
static unsigned choose(const char *name, const char *const *words, unsigned usual, const char *help)
{
    const char *value = secure_getenv(name);

    if (!value || !*value)
        return usual;
    for (unsigned i = 0; words[i]; i++)
        if (strcmp(value, words[i]) == 0)
            return i;
    weft_log(WEFT_LOG_ERROR, "%s takes %s, not '%s'", name, help, value);
    settings.valid = false;
    return usual;
}

static void read_environment(void)
{
    static const char *const levels[] = {"debug", "info", "warning", "error", "off", NULL};
    static const char *const modes[] = {"emulate", "decline", "off", NULL};
    const char *timeout = secure_getenv("WEFT_SHIM_PEER_TIMEOUT");
    uint64_t seconds = DEFAULT_PEER_TIMEOUT_S;

    weft_set_log(
        choose("WEFT_SHIM_LOG", levels, WEFT_LOG_WARNING, "debug, info, warning, error or off"),
        NULL, NULL);
    settings.mode = choose("WEFT_SHIM_WRITEDATA", modes, SHIM_EMULATE, "emulate, decline or off");
    settings.lacking = variable("WEFT_SHIM_LACKING");
    if (timeout && *timeout && !text_to_u64(timeout, 0, LONGEST_PEER_TIMEOUT_S, &seconds)) {
        weft_log(WEFT_LOG_ERROR, "WEFT_SHIM_PEER_TIMEOUT takes seconds from 0 to %d, not '%s'",
                 LONGEST_PEER_TIMEOUT_S, timeout);
        settings.valid = false;
    }
    settings.peer_timeout_ns = seconds * NS_PER_S;
}

const struct shim_config *config(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, read_environment);
    return &settings;
}

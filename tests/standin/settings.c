/* The providers that the stand-in imitates, and the variables that choose one and its faults. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "standin/standin.h"

#define COMMON_CAPS                                                                                \
    (FI_MSG | FI_RMA | FI_SEND | FI_RECV | FI_READ | FI_WRITE | FI_REMOTE_READ | FI_REMOTE_WRITE | \
     FI_LOCAL_COMM | FI_REMOTE_COMM | FI_SOURCE | FI_HMEM)
#define MATCHING_CAPS (FI_TAGGED | FI_DIRECTED_RECV | FI_MULTI_RECV)

/* As in libfabric 2.3.1: prov/cxi/src/cxip_{info,rma}.c and prov/efa/src/efa_{prov,user}_info.c. */
static const struct settings profiles[] = {
    {
        .name = "cxi",
        .fabric = "cxi",
        .domain_format = "cxi#",
        .refuses_dscp = true,
        .caps = COMMON_CAPS | MATCHING_CAPS,
        .order = FI_ORDER_SAS | FI_ORDER_WAW | FI_ORDER_RMA_WAW,
        .tag_mask = (UINT64_C(1) << 48) - 1,
        .mr_mode = FI_MR_ENDPOINT | FI_MR_ALLOCATED,
        .mr_mode_wanted = FI_MR_PROV_KEY,
        .key_size = 8,
        .data_size = 8,
        .iov = 1,
        .rma_iov = 1,
        .inject = 192,
        .max_msg = UINT32_MAX,
        .queue = 1024,
        .max_domains = 255,
        .endpoint_bytes = 36 << 20,
        .unbounded_keys = true,
        .waits = true,
        .injects_writes = true,
        .writedata = EFFECT_ENOSYS,
        .writemsg_data = EFFECT_ENOSYS,
    },
    {
        .name = "efa",
        .fabric = "efa",
        .domain_format = "efa_#-rdm",
        .caps = COMMON_CAPS | MATCHING_CAPS,
        .order = FI_ORDER_SAS,
        .tag_mask = UINT64_MAX,
        .mr_mode = FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY | FI_MR_HMEM,
        .mr_mode_wanted = FI_MR_LOCAL,
        .key_size = 4,
        .data_size = 4,
        .iov = 4,
        .rma_iov = 1,
        .inject = 4096,
        .max_msg = UINT64_MAX,
        .queue = 4096,
        .rx_queue = 8192,
        .max_endpoints = 256,
        .entry_bytes = 9088,
        .waits = true,
        .has_shm = true,
        .no_read_only = true,
        .injects_writes = true,
    },
    {
        .name = "efa",
        .fabric = "efa-direct",
        .domain_format = "efa_#-rdm",
        .caps = COMMON_CAPS,
        .mode = FI_CONTEXT2,
        .mr_mode = FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY | FI_MR_HMEM | FI_MR_LOCAL,
        .key_size = 4,
        .data_size = 4,
        .iov = 2,
        .rma_iov = 1,
        .inject = 32,
        .max_msg = 1 << 30,
        .max_send = 8928,
        .queue = 4096,
        .max_endpoints = 256,
        .waits = true,
    },
    {
        .name = "plain",
        .fabric = "plain",
        .domain_format = "plain#",
        .caps = COMMON_CAPS | MATCHING_CAPS,
        .order = FI_ORDER_SAS,
        .tag_mask = UINT64_MAX,
        .key_size = 8,
        .data_size = 8,
        .iov = 4,
        .rma_iov = 4,
        .inject = 128,
        .max_msg = UINT64_MAX,
        .queue = 1024,
        .waits = true,
        .injects_writes = true,
    },
};

/* A mistyped setting must not pass for a provider without faults. */
static _Noreturn void reject(const char *what)
{
    fprintf(stderr, "stand-in: unknown setting '%s'\n", what);
    abort();
}

static enum effect parse_fate(const char *text)
{
    static const char *const names[] = {"works", "enosys", "drop", "corrupt", "hang", "crash"};

    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (strcmp(text, names[i]) == 0)
            return (enum effect)i;
    reject(text);
}

static bool apply_number(struct settings *s, const char *name, const char *value)
{
    const struct {
        const char *name;
        uint64_t *field;
    } numbers[] = {
        {"delay", &s->delay_us},
        {"reorder", &s->reorder},
        {"eagain", &s->eagain},
        {"write_errors", &s->write_errors},
        {"send_errors", &s->send_errors},
        {"event_errors", &s->event_errors},
        {"unreachable", &s->unreachable},
        {"after", &s->after},
        {"seed", &s->seed},
        {"iov", &s->iov},
        {"inject", &s->inject},
        {"max_msg", &s->max_msg},
        {"max_domains", &s->max_domains},
        {"packet", &s->entry_bytes},
        {"max_endpoints", &s->max_endpoints},
        {"no_register", &s->no_register},
        {"no_read_only", &s->no_read_only},
        {"memlock", &s->memlock},
        {"domains", &s->domains},
        {"only", &s->only},
        {"abort", &s->aborts},
    };
    char *end;

    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        if (strcmp(name, numbers[i].name) == 0) {
            *numbers[i].field = strtoull(value, &end, 10);
            return end != value && *end == '\0';
        }
    }
    return false;
}

static void apply(struct settings *s, char *item)
{
    const char *name = strsep(&item, "=");
    const char *value = item ? item : "1";

    if (strcmp(name, "write") == 0)
        s->write = parse_fate(value);
    else if (strcmp(name, "writedata") == 0)
        s->writedata = s->writemsg_data = parse_fate(value);
    else if (strcmp(name, "writemsg_data") == 0)
        s->writemsg_data = parse_fate(value);
    else if (strcmp(name, "queue") == 0)
        s->queue = s->rx_queue = strtoull(value, NULL, 10);
    else if (strcmp(name, "no_wait") == 0)
        s->waits = false;
    else if (strcmp(name, "context") == 0)
        s->mode |= FI_CONTEXT2;
    else if (strcmp(name, "local") == 0)
        s->mr_mode |= FI_MR_LOCAL;
    else if (strcmp(name, "saw") == 0)
        s->order |= FI_ORDER_SAW;
    else if (*name && !apply_number(s, name, value))
        reject(name);
}

bool settings_read(struct settings *settings, unsigned domain)
{
    const char *name = getenv("WEFT_STANDIN"), *faults = getenv("WEFT_STANDIN_FAULTS");
    const struct settings *profile = profiles;
    char list[512];

    if (!name || !*name)
        return false;
    while (strcmp(profile->fabric, name) != 0)
        if (++profile == profiles + COUNT_OF(profiles))
            reject(name);

    struct settings sound = *profile;
    sound.memlock = sound.only = UINT64_MAX;
    sound.domains = 1;
    sound.nic = domain % NICS_MOST;
    sound.rx_queue = MAX(sound.rx_queue, sound.queue);
    *settings = sound;
    snprintf(list, sizeof list, "%s", faults ? faults : "");
    for (char *rest = list; rest;)
        apply(settings, strsep(&rest, ","));
    settings->iov = MIN(settings->iov, IOV_MOST);
    settings->rma_iov = MIN(settings->rma_iov, settings->iov);

    sound.domains = settings->domains;
    if (settings->only != UINT64_MAX && settings->only != domain)
        *settings = sound;
    return true;
}

int broken_rule(const struct settings *settings, int error, const char *format, ...)
{
    char text[256];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    fprintf(stderr, "stand-in: broken rule of %s: %s\n", settings->fabric, text);
    if (settings->aborts)
        abort();
    return -error;
}

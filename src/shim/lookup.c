/*
 * Wraps dlsym and dlvsym, through which a program that opens libfabric itself would get past the
 * shim. Sanitizers and other interposers call these before anything is initialised, their own
 * strcmp included, so the way to the C library's functions calls nothing.
 */
#include <dlfcn.h>
#include <link.h>

#include "shim/real.h"

static bool equal(const char *a, const char *b)
{
    while (*a && *a == *b)
        a++, b++;
    return *a == *b;
}

static const void *table(const struct link_map *object, ElfW(Sxword) tag)
{
    for (const ElfW(Dyn) *entry = object->l_ld; entry && entry->d_tag != DT_NULL; entry++) {
        /* The loader relocates these in place, unless the section is read-only. */
        const ElfW(Addr) address = entry->d_un.d_ptr;
        if (entry->d_tag == tag)
            return (void *)(address < object->l_addr ? address + object->l_addr : address);
    }
    return NULL;
}

/* Looks in one object's GNU hash table for a function that it defines. */
static void *defined_in(const struct link_map *object, const char *name)
{
    const uint32_t *header = table(object, DT_GNU_HASH);
    const ElfW(Sym) *symbols = table(object, DT_SYMTAB);
    const char *strings = table(object, DT_STRTAB);
    uint32_t hash = 5381;

    if (!header || !symbols || !strings || header[0] == 0)
        return NULL;
    const uint32_t bucket_count = header[0], first_symbol = header[1], filter_size = header[2];
    const uint32_t *buckets = (const uint32_t *)((const ElfW(Addr) *)&header[4] + filter_size);
    const uint32_t *chain = buckets + bucket_count;

    for (const char *c = name; *c; c++)
        hash = hash * 33 + (uint8_t)*c;
    for (uint32_t i = buckets[hash % bucket_count]; i >= first_symbol && i != 0; i++) {
        if (symbols[i].st_shndx != SHN_UNDEF && equal(strings + symbols[i].st_name, name))
            return (void *)(object->l_addr + symbols[i].st_value);
        if (chain[i - first_symbol] & 1)
            break;
    }
    return NULL;
}

/* The definition after the shim's, so that other wrappers keep their turn; else the first. */
static void *following(const char *name)
{
    void *earlier = NULL;
    bool passed = false;

    for (const struct link_map *object = _r_debug.r_map; object; object = object->l_next) {
        void *found = object->l_ld == _DYNAMIC ? NULL : defined_in(object, name);
        if (found && passed)
            return found;
        passed = passed || object->l_ld == _DYNAMIC;
        earlier = found ? found : earlier;
    }
    return earlier;
}

static __typeof__(dlsym) *next_dlsym(void)
{
    static _Atomic(void *) function;

    if (!function)
        function = following("dlsym");
    return (void *)function;
}

static __typeof__(dlvsym) *next_dlvsym(void)
{
    static _Atomic(void *) function;

    if (!function)
        function = following("dlvsym");
    return (void *)function;
}

void *lookup_unwrapped(void *handle, const char *name, const char *version)
{
    /* Volatile, so that this call is no jump: RTLD_NEXT must count from the shim. */
    void *volatile found =
        version ? next_dlvsym()(handle, name, version) : next_dlsym()(handle, name);

    return found;
}

static bool is_wanted(const void *handle, const char *name)
{
    return handle != RTLD_DEFAULT && handle != RTLD_NEXT &&
           (equal(name, "fi_getinfo") || equal(name, "fi_fabric") || equal(name, "fi_fabric2"));
}

void *dlsym(void *handle, const char *name)
{
    if (is_wanted(handle, name))
        return exports_replace(name, NULL, lookup_unwrapped(handle, name, NULL));
    return next_dlsym()(handle, name);
}

void *dlvsym(void *handle, const char *name, const char *version)
{
    if (is_wanted(handle, name))
        return exports_replace(name, version, lookup_unwrapped(handle, name, version));
    return next_dlvsym()(handle, name, version);
}

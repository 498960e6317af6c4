/*
 * Finds the C library's dlsym and dlvsym, which the shim's own hide, by reading the loader's symbol
 * tables. Sanitizers and other interposers call dlsym before even their strcmp works, so this file
 * calls no library function.
 */
#include "diagnose/shim/lookup.h"

#include <link.h>
#include <stddef.h>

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
        if (symbols[i].st_shndx != SHN_UNDEF && lookup_equal(strings + symbols[i].st_name, name))
            return (void *)(object->l_addr + symbols[i].st_value);
        if (chain[i - first_symbol] & 1)
            break;
    }
    return NULL;
}

/* Returns the next definition after the shim's, so other wrappers still run; or an earlier one. */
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

__typeof__(dlsym) *lookup_dlsym(void)
{
    static _Atomic(void *) function;

    if (!function)
        function = following("dlsym");
    return (void *)function;
}

__typeof__(dlvsym) *lookup_dlvsym(void)
{
    static _Atomic(void *) function;

    if (!function)
        function = following("dlvsym");
    return (void *)function;
}

void *lookup_unwrapped(void *handle, const char *name, const char *version)
{
    /* Volatile prevents a tail call, because RTLD_NEXT must search from the shim. */
    void *volatile found =
        version ? lookup_dlvsym()(handle, name, version) : lookup_dlsym()(handle, name);

    return found;
}

#include "inject/loader/libc.h"

#include <string.h>

/* Not every release adds a symbol version, so this reads the banner that libc prints when run. */
static const char *release_of(const struct elf_file *libc)
{
    static const char words[] = " release version ";
    const char *banner = memmem(libc->bytes, libc->size, words, strlen(words));

    if (!banner)
        return NULL;
    const char *number = banner + strlen(words);
    const size_t rest = (size_t)(libc->bytes + libc->size - number);
    char *release = arena_format("%.*s", (int)MIN(rest, 16), number);
    size_t length = strspn(release, "0123456789.");
    length -= length > 0 && release[length - 1] == '.';
    release[length] = '\0';
    return length > 0 ? release : NULL;
}

const char *libc_too_old(const struct elf_file *libc, const struct elf_file *user)
{
    const char *release = release_of(libc), *newest = release;

    FOR_EACH (const struct version_need, need, &user->version_needs) {
        if (!release || need->weak || strncmp(need->version, "GLIBC_2", strlen("GLIBC_2")) != 0)
            continue;
        const char *number = need->version + strlen("GLIBC_");
        newest = strverscmp(number, newest) > 0 ? number : newest;
    }
    return newest == release
               ? NULL
               : arena_format("it needs glibc %s, and that is glibc %s", newest, release);
}

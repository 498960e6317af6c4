#include "base/text.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

size_t text_printable_length(const char *character)
{
    const unsigned char *text = (const unsigned char *)character;
    static const uint32_t lowest[] = {0, 0x20, 0xa0, 0x800, 0x10000};

    if (text[0] < 0x80)
        return text[0] >= lowest[1] && text[0] != 0x7f;
    if (text[0] < 0xc0 || text[0] > 0xf4)
        return 0;

    const size_t length = text[0] >= 0xf0 ? 4 : text[0] >= 0xe0 ? 3 : 2;
    uint32_t code = text[0] & (0x7fu >> length);
    for (size_t i = 1; i < length; i++) {
        if ((text[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (text[i] & 0x3fu);
    }
    const bool surrogate = code >= 0xd800 && code <= 0xdfff;
    return code >= lowest[length] && code <= 0x10ffff && !surrogate ? length : 0;
}

char *text_printable(char *out, size_t size, const char *text)
{
    size_t used = 0;

    while (*text) {
        const size_t length = text_printable_length(text);
        const size_t step = length ? length : 1;
        if (used + step >= size)
            break;
        memmove(out + used, length ? text : "?", step);
        used += step;
        text += step;
    }
    out[used] = '\0';
    return out;
}

bool text_is_printable(const char *text)
{
    for (size_t length; (length = text_printable_length(text));)
        text += length;
    return *text == '\0';
}

bool text_is_plain(const char *text, const char *punctuation)
{
    static const char alphanumeric[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789";

    for (; *text; text++)
        if (!strchr(alphanumeric, *text) && !strchr(punctuation, *text))
            return false;
    return true;
}

const char *text_skip_bom(const char *text)
{
    return strncmp(text, TEXT_BOM, strlen(TEXT_BOM)) == 0 ? text + strlen(TEXT_BOM) : text;
}

bool text_copy(char *out, size_t size, const char *text)
{
    const size_t length = strnlen(text, size - 1);
    const bool whole = text[length] == '\0';

    memmove(out, text, length);
    out[length] = '\0';
    return whole;
}

bool text_to_u64(const char *text, uint64_t min, uint64_t max, uint64_t *value)
{
    char *end;

    if (*text < '0' || *text > '9')
        return false;
    errno = 0;
    const uint64_t parsed = strtoull(text, &end, 10);
    if (errno != 0 || *end != '\0' || parsed < min || parsed > max)
        return false;
    *value = parsed;
    return true;
}

/* Reads token files. */
#include "service/token.h"

#include <stdlib.h>

#include "base/error.h"
#include "base/file.h"
#include "base/json_fields.h"

static bool take_token(const char *text, size_t size, char token[TOKEN_MAX + 1])
{
    static const char blanks[] = " \t\r\n";
    const char *end = text + size;
    size_t length = 0;

    text = text_skip_bom(text);
    text += strspn(text, blanks);
    while (text[length] > ' ' && text[length] <= '~')
        length++;
    if (text + length + strspn(text + length, blanks) != end)
        return FAIL(false, "it must be one word of ASCII, saved as plain text");
    if (length < TOKEN_MIN || length > TOKEN_MAX)
        return FAIL(false, "it has %zu characters, not %d to %d; 'openssl rand -hex 32' makes one",
                    length, TOKEN_MIN, TOKEN_MAX);
    snprintf(token, TOKEN_MAX + 1, "%.*s", (int)length, text);
    return true;
}

bool token_read(const json_t *object, char token[TOKEN_MAX + 1])
{
    const char *path = text_or_null(object, "token_file");
    size_t size;

    token[0] = '\0';
    if (!path)
        return true;
    char *text = file_read(path, 8 * (size_t)TOKEN_MAX, &size);
    const bool taken = text && (take_token(text, size, token) ||
                                FAIL_IN(false, "cannot use the token in %s", path));
    free(text);
    return taken;
}

#include "base/json.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"

/*
 * Checks the limits before parsing. jansson recurses up to 2048 levels, which may overflow a small
 * thread's stack, and it allocates about 200 bytes for a value that takes three in the text.
 */
static bool has_modest_shape(const char *text, size_t size, const char *what)
{
    bool in_string = false, just_opened = false;
    int depth = 0, values = 1;

    for (size_t i = 0; i < size && depth <= JSON_DEPTH_LIMIT; i++) {
        const bool opens = text[i] == '{' || text[i] == '[';
        const bool closes = text[i] == '}' || text[i] == ']';

        if (in_string) {
            in_string = text[i] != '"';
            i += text[i] == '\\';
        } else if (!strchr(" \t\r\n", text[i])) {
            in_string = text[i] == '"';
            depth += opens - closes;
            values += text[i] == ',' || (just_opened && !closes);
            just_opened = opens;
        }
    }
    if (depth > JSON_DEPTH_LIMIT)
        return FAIL(false, "%s nests deeper than the limit of %d levels", what, JSON_DEPTH_LIMIT);
    return values <= JSON_VALUE_LIMIT ||
           FAIL(false, "%s has more than the limit of %d values", what, JSON_VALUE_LIMIT);
}

static bool is_utf16(const char *text, size_t size)
{
    return size >= 2 && (memcmp(text, "\xff\xfe", 2) == 0 || memcmp(text, "\xfe\xff", 2) == 0 ||
                         !text[0] != !text[1]);
}

static json_t *parse(const char *text, size_t size, const char *what, json_type type)
{
    json_error_t error;

    if (size > JSON_SIZE_LIMIT)
        return FAIL(NULL, "%s is larger than the limit of %d bytes", what, JSON_SIZE_LIMIT);
    if (is_utf16(text, size))
        return FAIL(NULL, "%s is UTF-16; save it as UTF-8", what);
    if (size >= strlen(TEXT_BOM) && memcmp(text, TEXT_BOM, strlen(TEXT_BOM)) == 0) {
        text += strlen(TEXT_BOM);
        size -= strlen(TEXT_BOM);
    }
    if (size == 0)
        return FAIL(NULL, "%s is empty", what);
    if (!has_modest_shape(text, size, what))
        return NULL;

    json_t *root = json_loadb(text, size, JSON_DECODE_ANY, &error);
    if (!root && json_error_code(&error) == json_error_invalid_utf8)
        return FAIL(NULL, "%s is not UTF-8 at line %d; save it as UTF-8", what, error.line);
    if (!root)
        return FAIL(NULL, "%s is not JSON: line %d, column %d: %s", what, error.line, error.column,
                    error.text);
    if (json_typeof(root) != type) {
        json_decref(root);
        return FAIL(NULL, "%s is not a JSON %s", what, type == JSON_ARRAY ? "array" : "object");
    }
    return root;
}

json_t *json_parse_object(const char *text, size_t size, const char *what)
{
    return parse(text, size, what, JSON_OBJECT);
}

json_t *json_parse_array(const char *text, size_t size, const char *what)
{
    return parse(text, size, what, JSON_ARRAY);
}

json_t *json_parse_string(const char *text, const char *what)
{
    return json_parse_object(text, strnlen(text, JSON_SIZE_LIMIT + 1), what);
}

json_t *json_parse_file(const char *path)
{
    size_t size;
    char *text = file_read(path, JSON_SIZE_LIMIT, &size);
    if (!text)
        return NULL;

    json_t *root = json_parse_object(text, size, path);
    free(text);
    return root;
}

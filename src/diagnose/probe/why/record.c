/* Reads the calls that the shim has recorded for one process. */
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/json_fields.h"
#include "diagnose/probe/why/program.h"

enum {
    RECORD_SIZE_LIMIT = 256 << 20
};

static void take_line(json_t *step, const char *name, const char *value)
{
    uint64_t status;

    if (strcmp(name, "status") == 0) {
        if (text_to_u64(value, 0, INT32_MAX, &status))
            json_object_set_new(step, name, count_json(status));
    } else if (!json_is_array(json_object_get(step, name))) {
        json_object_set_new(step, name, json_string(value));
    } else {
        json_append_distinct(json_object_get(step, name), json_string(value));
    }
}

json_t *record_read(const char *path)
{
    char *text = file_read(path, RECORD_SIZE_LIMIT, NULL), *rest = text;
    json_t *steps = text ? json_array() : NULL, *step = NULL;

    /* What follows the last newline is a line that was cut short. */
    for (char *value; (value = strsep(&rest, "\n")) && rest;) {
        const char *name = strsep(&value, "=");
        if (value && strcmp(name, "call") == 0) {
            if (step && !json_object_get(step, "status"))
                json_array_remove(steps, json_array_size(steps) - 1);
            step = json_pack("{s:[], s:[], s:[]}", "setting", "offer", "warning");
            json_array_append_new(steps, step);
        }
        if (value && step)
            take_line(step, name, value);
    }
    free(text);
    return steps;
}

bool step_is(const json_t *step, const char *call)
{
    return strcmp(text_of(step, "call"), call) == 0;
}

bool step_failed(const json_t *step)
{
    return count_in(step, "status") > 0;
}

bool step_succeeded(const json_t *step)
{
    return json_object_get(step, "status") && !step_failed(step);
}

const char *step_setting(const json_t *step, const char *variable)
{
    const size_t length = strlen(variable);
    const json_t *item;
    size_t i;

    json_array_foreach (json_object_get(step, "setting"), i, item) {
        const char *setting = json_string_value(item);
        if (strncmp(setting, variable, length) == 0 && setting[length] == '=')
            return setting + length + 1;
    }
    return NULL;
}

#include "inject/common/findings.h"

#include <string.h>

#include "base/error.h"
#include "base/text.h"

bool findings_add(struct list *findings, enum inject_level level, const char *code,
                  const char *remedy, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    const char *message = arena_vformat(format, arguments);
    va_end(arguments);

    FOR_EACH (struct inject_finding, known, findings)
        if (strcmp(known->message, message) == 0) {
            known->level = MAX(known->level, level);
            return false;
        }
    struct inject_finding *finding = ARENA_NEW(struct inject_finding);
    *finding = (struct inject_finding){level, code, message, remedy};
    list_add(findings, finding);
    return false;
}

bool findings_fail(struct list *findings, const char *code, const char *remedy)
{
    return findings_add(findings, ERROR, code, remedy, "%s", weft_last_error());
}

bool findings_in_the_way(struct list *findings, const char *path)
{
    return findings_add(findings, ERROR, "in-the-way",
                        "Move it away, or give --into a directory meant for overrides.",
                        "%s is there already, and Weft did not make it", path);
}

bool findings_no_injection(struct list *findings, const char *into)
{
    return findings_add(findings, ERROR, "no-injection", "Give the directory that apply named.",
                        "%s holds no injection", into);
}

void findings_dangling(struct list *findings, enum inject_level level, const char *remedy,
                       const char *path)
{
    findings_add(findings, level, "dangling", remedy,
                 "%s is a dangling link, which the loader passes over for the stack's own library",
                 path);
}

bool findings_ok(const struct list *findings)
{
    FOR_EACH (const struct inject_finding, finding, findings)
        if (finding->level == ERROR)
            return false;
    return true;
}

json_t *json_safe_string(const char *text)
{
    if (!text)
        return json_null();

    const size_t size = strlen(text) + 1;
    return json_string(text_printable(arena_alloc(size), size, text));
}

json_t *json_safe_strings(const struct list *list)
{
    json_t *array = json_array();

    FOR_EACH (const char, text, list)
        json_array_append_new(array, json_safe_string(text));
    return array;
}

json_t *findings_to_json(const struct list *findings)
{
    static const char *const levels[] = {[NOTE] = "note", [WARNING] = "warning", [ERROR] = "error"};
    json_t *array = json_array();

    for (size_t level = COUNT_OF(levels); level-- > 0;)
        FOR_EACH (const struct inject_finding, finding, findings)
            if (finding->level == level)
                json_array_append_new(array, json_pack("{ss ss so so}", "level", levels[level],
                                                       "code", finding->code, "message",
                                                       json_safe_string(finding->message), "remedy",
                                                       json_safe_string(finding->remedy)));
    return array;
}

/* Collects findings, and turns them into JSON. */
#include "inject/findings.h"

#include <string.h>

#include "base/error.h"
#include "base/text.h"

bool findings_add(struct list *findings, enum level level, const char *code, const char *remedy,
                  const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    const char *message = arena_vformat(format, arguments);
    va_end(arguments);

    FOR_EACH (struct finding, known, findings)
        if (strcmp(known->message, message) == 0) {
            known->level = MAX(known->level, level);
            return false;
        }
    struct finding *finding = ARENA_NEW(struct finding);
    *finding = (struct finding){level, code, message, remedy};
    list_add(findings, finding);
    return false;
}

bool findings_fail(struct list *findings, const char *code, const char *remedy)
{
    return findings_add(findings, ERROR, code, remedy, "%s", weft_last_error());
}

bool findings_ok(const struct list *findings)
{
    FOR_EACH (const struct finding, finding, findings)
        if (finding->level == ERROR)
            return false;
    return true;
}

json_t *findings_text(const char *text)
{
    if (!text)
        return json_null();

    const size_t size = strlen(text) + 1;
    return json_string(text_printable(arena_alloc(size), size, text));
}

json_t *findings_to_json(const struct list *findings)
{
    static const char *const levels[] = {[NOTE] = "note", [WARNING] = "warning", [ERROR] = "error"};
    json_t *array = json_array();

    for (size_t level = COUNT_OF(levels); level-- > 0;)
        FOR_EACH (const struct finding, finding, findings)
            if (finding->level == level)
                json_array_append_new(array, json_pack("{ss ss so so}", "level", levels[level],
                                                       "code", finding->code, "message",
                                                       findings_text(finding->message), "remedy",
                                                       findings_text(finding->remedy)));
    return array;
}

/* Names the values of hints with the loaded library's fi_tostr, so there is no table to update. */
#include "diagnose/probe/why/why.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/text.h"

const char *names_format(const struct ofi_library *ofi, const struct hint_field *field,
                         uint64_t value, char *text)
{
    text[0] = '\0';
    if (field == &hint_fields[HINT_API])
        snprintf(text, NAME_LIMIT, "%u.%u", FI_MAJOR((uint32_t)value), FI_MINOR((uint32_t)value));
    else if (strcmp(field->name, "resource_mgmt") == 0 && value <= FI_RM_ENABLED && value > 0)
        text_copy(text, NAME_LIMIT, value == FI_RM_ENABLED ? "FI_RM_ENABLED" : "FI_RM_DISABLED");
    else if (field->type != HINT_UNNAMED)
        ofi->tostr_r(text, NAME_LIMIT, &value, (enum fi_type)field->type);
    if (strncmp(text, "FI_", 3) != 0 && field != &hint_fields[HINT_API])
        snprintf(text, NAME_LIMIT, field->kind == HINT_AMOUNT ? "%" PRIu64 : "%#" PRIx64, value);
    return text;
}

static bool parse_version(const char *word, uint64_t *value)
{
    char text[16], *rest = text;
    uint64_t major = 0, minor = 0;

    const bool sound = text_copy(text, sizeof text, word) &&
                       text_to_u64(strsep(&rest, "."), 1, UINT8_MAX, &major) && rest &&
                       text_to_u64(rest, 0, UINT8_MAX, &minor);
    *value = FI_VERSION(major, minor);
    return sound;
}

static bool parse_word(const struct ofi_library *ofi, const struct hint_field *field,
                       const char *word, uint64_t *value)
{
    char name[NAME_LIMIT], *end;

    if (field == &hint_fields[HINT_API])
        return parse_version(word, value);
    if (*word >= '0' && *word <= '9') {
        errno = 0;
        *value = strtoull(word, &end, strncasecmp(word, "0x", 2) == 0 ? 16 : 10);
        return errno == 0 && *end == '\0' && (field->size == 8 || *value <= UINT32_MAX);
    }
    for (unsigned i = 0; i < 8u * field->size; i++) {
        *value = field->kind == HINT_CHOICE ? i : UINT64_C(1) << i;
        names_format(ofi, field, *value, name);
        if (strncmp(name, "FI_", 3) == 0 &&
            (strcasecmp(word, name) == 0 || strcasecmp(word, name + 3) == 0))
            return true;
    }
    return false;
}

bool names_parse(const struct ofi_library *ofi, const struct hint_field *field, const char *text,
                 struct hint *hint)
{
    const bool is_set = field->kind == HINT_WANTED || field->kind == HINT_ACCEPTED;
    char words[2048], *rest;
    uint64_t value;

    if (field->kind >= HINT_NAME ? strlen(text) >= sizeof hint->text
                                 : !text_copy(words, sizeof words, text))
        return FAIL(false, "the value of --%s is too long", field->name);
    if (field->kind == HINT_ADDRESS &&
        (strlen(text) % 2 != 0 || text[strspn(text, "0123456789abcdefABCDEF")]))
        return FAIL(false, "--%s takes the address's bytes in hexadecimal", field->name);
    if (field->kind >= HINT_NAME)
        return text_printable(hint->text, sizeof hint->text, text);

    hint->number = 0;
    for (char *word = strtok_r(words, is_set ? "|, " : "", &rest); word;
         word = strtok_r(NULL, "|, ", &rest)) {
        if (!parse_word(ofi, field, word, &value))
            return FAIL(false, "--%s does not take '%s'", field->name, word);
        hint->number |= value;
    }
    return true;
}

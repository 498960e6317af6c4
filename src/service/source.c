/* Reads an entry of "pull", and matches flows against it. */
#include "service/source.h"

#include <fnmatch.h>

#include "base/error.h"
#include "base/members.h"
#include "service/relay.h"

static bool read_address(struct source *source, json_t *entry)
{
    const bool tls = flag_of(entry, "tls") || text_or_null(entry, "ca_file");
    char id[FLOW_ID_SIZE];
    json_t *given;
    size_t i;

    *source = (struct source){.entry = json_incref(entry), .ids = json_array()};
    json_array_foreach (json_object_get(entry, "ids"), i, given) {
        if (!id_read(id, json_string_value(given)))
            return FAIL(false, "the flow id '%s' is no UUID", json_string_value(given));
        json_array_append_new(source->ids, json_string(id));
    }
    return address_parse(&source->address, text_of(entry, "url"), tls, source->ids);
}

bool relay_check_address(json_t *entry)
{
    struct source source;
    const bool usable = read_address(&source, entry);

    source_free(&source);
    return usable;
}

bool source_read(struct source *source, json_t *entry)
{
    return read_address(source, entry) && token_read(entry, source->token);
}

void source_free(struct source *source)
{
    json_decref(source->entry);
    json_decref(source->ids);
    *source = (struct source){0};
}

static bool matches_any(const json_t *patterns, const char *text)
{
    for (size_t i = 0; i < json_array_size(patterns); i++) {
        const char *pattern = json_string_value(json_array_get(patterns, i));
        if (strcmp(pattern, text) == 0 || fnmatch(pattern, text, 0) == 0)
            return true;
    }
    return false;
}

bool source_wants(const struct source *source, const char *id, const char *label, const char *hint)
{
    const json_t *labels = json_object_get(source->entry, "labels");
    const json_t *groups = json_object_get(source->entry, "groups");
    char group[256];

    /* A hint is GROUP:ROLE. */
    snprintf(group, sizeof group, "%.*s", (int)strcspn(hint, ":"), hint);
    return json_array_size(source->ids) + json_array_size(labels) + json_array_size(groups) == 0 ||
           matches_any(source->ids, id) || matches_any(labels, label) ||
           matches_any(groups, group) || matches_any(groups, hint);
}

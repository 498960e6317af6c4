#include "service/pull_settings.h"

#include "base/error.h"
#include "base/json_fields.h"
#include "client/id.h"
#include "service/service.h"

static bool add_all(struct sorted_map *set, const json_t *texts)
{
    for (size_t i = 0; i < json_array_size(texts); i++)
        if (!selection_add(set, json_string_value(json_array_get(texts, i))))
            return false;
    return true;
}

static bool read_ids(const json_t *entry, json_t *ids)
{
    char id[FLOW_ID_SIZE];
    const json_t *given;
    size_t i;

    json_array_foreach (json_object_get(entry, "ids"), i, given) {
        if (!id_read(id, json_string_value(given)))
            return FAIL(false, "the flow id '%s' is no UUID", json_string_value(given));
        json_array_append_new(ids, json_string(id));
    }
    return true;
}

bool pull_settings_parse(struct pull_settings *settings, json_t *entry)
{
    const bool tls = flag_of(entry, "tls") || text_or_null(entry, "ca_file");
    const char *url = text_or_null(entry, "url"), *discover = text_or_null(entry, "discover");
    struct selection *selection = &settings->selection;
    json_t *ids = json_array();

    *settings = (struct pull_settings){.entry = json_incref(entry)};
    selection->is_none = flag_of(entry, "none");
    selection->is_for_many = discover != NULL;
    const bool usable = read_ids(entry, ids) &&
                        (!discover || discovery_parse(&settings->discovery, discover)) &&
                        (!url || server_url_parse(&settings->url, url, tls, ids)) &&
                        add_all(&selection->ids, ids) &&
                        add_all(&selection->labels, json_object_get(entry, "labels")) &&
                        add_all(&selection->groups, json_object_get(entry, "groups"));
    json_decref(ids);
    return usable;
}

bool service_check_url(json_t *entry)
{
    struct pull_settings settings;
    const bool usable = pull_settings_parse(&settings, entry);

    pull_settings_free(&settings);
    return usable;
}

bool pull_settings_read(struct pull_settings *settings, json_t *entry)
{
    return pull_settings_parse(settings, entry) && token_read(entry, settings->token);
}

void pull_settings_free(struct pull_settings *settings)
{
    json_decref(settings->entry);
    selection_free(&settings->selection);
}

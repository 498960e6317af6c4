#include "cli/flow_flags.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/json.h"

bool flow_flags_take_field_order(const struct cli_flag *flag, const char *value)
{
    struct flow_params *params = flag->target;

    if (strcmp(value, "tff") != 0 && strcmp(value, "bff") != 0)
        return cli_refuse("--interlaced takes tff or bff, not '%s'", value);
    params->interlace_mode = value[0] == 't' ? "interlaced_tff" : "interlaced_bff";
    return true;
}

bool flow_flags_finish(struct flow_flags *flags)
{
    struct flow_params *params = &flags->params;
    const bool video = params->width || params->interlace_mode || params->alpha;

    if (video + flags->audio + flags->data + flags->events > 1)
        return cli_refuse(
            "a flow is video, audio, data or events; these flags ask for two of them");
    if (video)
        params->kind = MXL_DATA_FORMAT_VIDEO;
    if (flags->audio)
        params->kind = MXL_DATA_FORMAT_AUDIO;
    if (flags->data)
        params->kind = MXL_DATA_FORMAT_DATA;
    if (flags->events)
        params->kind = MXL_DATA_FORMAT_EVENT;
    params->channels = (uint32_t)flags->channels;
    if (flags->file && (params->kind || params->rate.numerator))
        return cli_refuse("give the format either with --flow or with flags, not both");
    return true;
}

json_t *flow_flags_definition(const struct flow_flags *flags)
{
    json_t *definition =
        flags->file ? json_parse_file(flags->file) : definition_from_params(&flags->params);

    if (definition && flags->id)
        json_object_set_new(definition, "id", json_string(flags->id));
    if (definition && flags->label &&
        json_object_set_new(definition, "label", json_string(flags->label)) != 0) {
        json_decref(definition);
        return FAIL(NULL, "the label is not UTF-8");
    }
    return definition;
}

/* Returns the options for mxlCreateFlowWriter() as JSON text, which the caller frees. */
static char *writer_options(const struct flow_flags *flags)
{
    json_t *options = flags->options_file ? json_parse_file(flags->options_file) : json_object();

    if (options && flags->batch) {
        json_object_set_new(options, "maxCommitBatchSizeHint",
                            json_integer((json_int_t)flags->batch));
        json_object_set_new(options, "maxSyncBatchSizeHint",
                            json_integer((json_int_t)flags->batch));
    }
    char *text = json_dumps(options, JSON_COMPACT);
    json_decref(options);
    return text;
}

/* `weft pull` would give up its mirror if another writer joined it, even for a moment. */
static bool is_free(const struct domain *domain, const char *id)
{
    if (!domain_has_writer(domain, id))
        return true;
    flow_fail_taken(id);
    return false;
}

bool flow_flags_create(const struct flow_flags *flags, json_t *definition, const char *command,
                       const char *path, struct domain *domain, struct written_flow *flow)
{
    const bool supplied = definition_supply_group_hint(definition, command);
    char *options = writer_options(flags);
    const bool is_first = !domain->instance;
    const bool opened = options && (!is_first || domain_open(domain, path, true));
    const bool created = opened && is_free(domain, definition_id(definition)) &&
                         flow_create(flow, domain->instance, definition, options);
    bool in_memory = true;

    free(options);
    if (opened && !created && flags->file)
        return FAIL_IN(false, "%s", flags->file);
    if (!created)
        return false;
    if (supplied && flags->file)
        cli_note("%s has no group hint; using \"%s\"", flags->file,
                 definition_group_hint(definition));
    if (is_first && mxlIsTmpFs(path, &in_memory) == MXL_STATUS_OK && !in_memory)
        cli_note("%s is not on tmpfs, so media will be written to disk; /dev/shm is faster", path);
    return true;
}

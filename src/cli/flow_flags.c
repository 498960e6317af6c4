/* Builds a flow definition from command-line flags, and creates the flow. */
#include "cli/flow_flags.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/json.h"
#include "cli/values.h"

static bool take_kind(struct flow_flags *flags, mxlDataFormat kind)
{
    if (flags->params.kind && flags->params.kind != kind) {
        cli_complain_of_usage("a flow is video, audio or data; these flags ask for two of them");
        return false;
    }
    flags->params.kind = kind;
    return true;
}

static bool take_field_order(struct flow_params *params, const char *value)
{
    if (strcmp(value, "tff") != 0 && strcmp(value, "bff") != 0) {
        cli_complain_of_usage("--interlaced takes tff or bff, not '%s'", value);
        return false;
    }
    params->interlace_mode = value[0] == 't' ? "interlaced_tff" : "interlaced_bff";
    return true;
}

static bool take_flag(struct flow_flags *flags, int option, const char *value)
{
    struct flow_params *params = &flags->params;
    uint64_t number;

    switch (option) {
    case FLAG_FLOW:
        flags->file = value;
        return true;
    case FLAG_ID:
        flags->id = value;
        return cli_flow_id(value);
    case FLAG_LABEL:
        flags->label = value;
        return true;
    case FLAG_SIZE:
        return take_kind(flags, MXL_DATA_FORMAT_VIDEO) &&
               cli_size(value, &params->width, &params->height);
    case FLAG_RATE:
        return cli_rate(value, &params->rate);
    case FLAG_INTERLACED:
        return take_kind(flags, MXL_DATA_FORMAT_VIDEO) && take_field_order(params, value);
    case FLAG_ALPHA:
        params->alpha = true;
        return take_kind(flags, MXL_DATA_FORMAT_VIDEO);
    case FLAG_AUDIO:
        return take_kind(flags, MXL_DATA_FORMAT_AUDIO);
    case FLAG_CHANNELS:
        if (!cli_number("--channels", value, 1, UINT16_MAX, &number))
            return false;
        params->channels = (uint32_t)number;
        return take_kind(flags, MXL_DATA_FORMAT_AUDIO);
    case FLAG_DATA:
        return take_kind(flags, MXL_DATA_FORMAT_DATA);
    case FLAG_BATCH:
        return cli_number("--batch", value, 1, INT32_MAX, &flags->batch);
    case FLAG_FLOW_OPTIONS:
        flags->options_file = value;
        return true;
    default:
        return false;
    }
}

bool flow_flags_take(struct flow_flags *flags, int option, const char *value)
{
    if (!take_flag(flags, option, value))
        return false;
    if (!flags->file || (!flags->params.kind && !flags->params.rate.numerator))
        return true;
    cli_complain_of_usage("give the format either with --flow or with flags, not both");
    return false;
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

bool flow_flags_create(const struct flow_flags *flags, json_t *definition, const char *command,
                       const char *path, struct domain *domain, struct written_flow *flow)
{
    const bool supplied = definition_supply_group_hint(definition, command);
    char *options = writer_options(flags);
    const bool opened = options && domain_open(domain, path, true);
    const bool created = opened && flow_create(flow, domain->instance, definition, options);
    bool in_memory = true;

    free(options);
    if (opened && !created && flags->file)
        return FAIL_IN(false, "%s", flags->file);
    if (!created)
        return false;
    if (supplied && flags->file)
        cli_note("%s has no group hint; using \"%s\"", flags->file,
                 definition_group_hint(definition));
    if (mxlIsTmpFs(path, &in_memory) == MXL_STATUS_OK && !in_memory)
        cli_note("%s is not on tmpfs, so media will be written to disk; /dev/shm is faster", path);
    return true;
}

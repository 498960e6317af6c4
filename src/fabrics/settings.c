/* Reads the interface and the options of a Setup call, and converts providers to and from text. */
#include "fabrics/settings.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/json.h"
#include "base/text.h"
#include "fabrics/info.h"
#include "link/ofi/provider.h"

enum {
    QUEUE_DEPTH_MAX = 1 << 20
};

static const char *const provider_names[] = {"any", "tcp", "verbs", "efa", "shm"};

const char *provider_name(mxlFabricsProvider provider)
{
    return (size_t)provider < COUNT_OF(provider_names) ? provider_names[provider] : NULL;
}

mxlStatus mxlFabricsProviderFromString(const char *text, mxlFabricsProvider *provider)
{
    if (!text || !provider)
        return FAIL(MXL_ERR_INVALID_ARG, "the text or the place for the provider is NULL");

    for (size_t i = 0; i < COUNT_OF(provider_names); i++) {
        if (strcmp(text, provider_names[i]) == 0) {
            *provider = (mxlFabricsProvider)i;
            return MXL_STATUS_OK;
        }
    }
    return FAIL(MXL_ERR_INVALID_ARG,
                "'%s' is none of any, tcp, verbs, efa and shm; other providers go in the options",
                text);
}

mxlStatus mxlFabricsProviderToString(mxlFabricsProvider provider, char *text, size_t *size)
{
    const char *name = provider_name(provider);

    if (!name)
        return FAIL(MXL_ERR_INVALID_ARG, "there is no provider %d", (int)provider);
    return export_text(name, text, size);
}

/* Each of these leaves its result alone if the option is not given. */

static bool read_flag(const json_t *options, const char *key, bool *flag)
{
    const json_t *value = json_object_get(options, key);

    if (value && !json_is_boolean(value))
        return FAIL(false, "the option \"%s\" must be true or false", key);
    *flag = value ? json_is_true(value) : *flag;
    return true;
}

static bool read_number(const json_t *options, const char *key, uint32_t least, uint32_t most,
                        uint32_t *number)
{
    const json_t *value = json_object_get(options, key);

    if (value && !(json_is_number(value) && json_number_value(value) >= least &&
                   json_number_value(value) <= most))
        return FAIL(false, "the option \"%s\" must be a number from %u to %u", key, least, most);
    *number = value ? (uint32_t)json_number_value(value) : *number;
    return true;
}

static bool read_text(const json_t *options, const char *key, char *text, size_t size)
{
    const json_t *value = json_object_get(options, key);

    return !value || (json_is_string(value) && text_copy(text, size, json_string_value(value))) ||
           FAIL(false, "the option \"%s\" must be a string of at most %zu bytes", key, size - 1);
}

static bool read_paths(const json_t *options, struct settings *settings)
{
    static const char *const modes[] = {
        [PATHS_FAILOVER] = "failover", [PATHS_HITLESS] = "hitless", [PATHS_SPREAD] = "spread"};
    const json_t *value = json_object_get(options, "paths");

    for (size_t i = 0; json_is_string(value) && i < COUNT_OF(modes); i++) {
        if (strcmp(json_string_value(value), modes[i]) == 0) {
            settings->is_path = true;
            settings->mode = (enum path_mode)i;
        }
    }
    return !value || settings->is_path ||
           FAIL(false, "the option \"paths\" must be \"failover\", \"hitless\" or \"spread\"");
}

static bool read_options(const char *text, struct settings *settings)
{
    json_t *options = json_parse_string(text, "the options text");
    const bool read =
        options && read_text(options, "provider", settings->provider, sizeof settings->provider) &&
        read_text(options, "advertise", settings->advertise, sizeof settings->advertise) &&
        read_flag(options, "remoteWrite", &settings->writes) &&
        read_flag(options, "encrypt", &settings->encrypt) &&
        read_flag(options, "direct", &settings->direct) &&
        read_flag(options, "sdkProtocol", &settings->sdk_protocol) &&
        read_paths(options, settings) &&
        read_number(options, "priority", 0, UINT16_MAX, &settings->priority) &&
        read_number(options, "dscp", 0, LINK_DSCP_MAX, &settings->dscp) &&
        read_number(options, "controlPort", 1, UINT16_MAX, &settings->control_port) &&
        read_number(options, "cqDepth", 1, QUEUE_DEPTH_MAX, &settings->queue_depth);

    /* WEFT_DIRECT only sets a default, and encryption needs the direct path. */
    settings->direct |= settings->encrypt && !json_object_get(options, "direct");
    json_decref(options);
    return read;
}

mxlStatus settings_read(const mxlFabricsInterfaceConfig *interface, const char *options,
                        struct settings *settings)
{
    const mxlFabricsEndpointAddress *address = &interface->address;
    const uint64_t flags = interface->caps.flags;
    const char *provider = provider_name(interface->provider), *direct = getenv("WEFT_DIRECT");

    *settings = (struct settings){.writes = flags & MXL_FABRICS_IFACE_CAP_REMOTE_WRITE,
                                  .direct = !direct || strcmp(direct, "0") != 0,
                                  .sdk_protocol = true,
                                  .priority = PRIORITY_BY_ORDER};
    if (!provider)
        return FAIL(MXL_ERR_INVALID_ARG, "there is no provider %d", (int)interface->provider);
    if (!(flags & (MXL_FABRICS_IFACE_CAP_REMOTE_WRITE | MXL_FABRICS_IFACE_CAP_SEND_RECEIVE)))
        return FAIL(MXL_ERR_INVALID_ARG,
                    "the interface's flags ask for neither REMOTE_WRITE nor SEND_RECEIVE");
    if (!text_copy(settings->node, NET_TEXT_MAX, address->node ? address->node : "") ||
        !text_copy(settings->service, NET_TEXT_MAX, address->service ? address->service : ""))
        return FAIL(MXL_ERR_INVALID_ARG, "a node or a service has at most %d bytes",
                    NET_TEXT_MAX - 1);

    text_copy(settings->provider, sizeof settings->provider, provider);
    if (options && *options && !read_options(options, settings))
        return MXL_ERR_INVALID_ARG;
    if (strcmp(settings->provider, "any") == 0)
        settings->provider[0] = '\0';
    settings->sdk_protocol &= settings->writes && !settings->encrypt && !settings->is_path;
    if (settings->encrypt && !backend_can_encrypt(settings->provider, settings->direct))
        return FAIL_IN(MXL_ERR_NO_FABRIC, "cannot encrypt");
    if (settings->encrypt)
        text_copy(settings->provider, sizeof settings->provider, "tcp");
    return MXL_STATUS_OK;
}

bool settings_need_no_fabric(const struct settings *settings)
{
    const uint32_t flags = settings->direct ? backend_flags(NULL) : 0;

    return !backend_choose(settings_main_provider(settings), flags)
                ->needs_libfabric(settings->node);
}

bool settings_check_interface(struct settings *settings, struct ofi_providers *providers)
{
    struct net_address node;

    if (net_is_local(settings->node, &node) && net_is_wildcard(&node))
        settings->node[0] = '\0';
    return settings_need_no_fabric(settings) ||
           ofi_providers_get(providers, settings_main_provider(settings), settings->node) != NULL;
}

struct dialer_config settings_dialer_config(const struct settings *settings, struct poller *poller,
                                            struct ofi_providers *providers)
{
    return (struct dialer_config){
        .provider = settings->provider,
        .writes = settings->writes,
        .direct = settings->direct,
        .resources = {.node = settings->node,
                      .poller = poller,
                      .providers = providers,
                      .encrypt = settings->encrypt,
                      .dscp = (uint8_t)settings->dscp},
    };
}

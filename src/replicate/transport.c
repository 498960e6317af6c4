#include "replicate/transport.h"

#include <jansson.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"

void transport_prepare_to_send(void)
{
    setenv("FI_MR_CACHE_MAX_COUNT", "0", false);
}

bool transport_is_paths_mode(const char *text)
{
    return text && (strcmp(text, "failover") == 0 || strcmp(text, "hitless") == 0 ||
                    strcmp(text, "spread") == 0);
}

mxlFabricsInterfaceConfig transport_interface(const struct transport *transport)
{
    return (mxlFabricsInterfaceConfig){
        .version = MXL_FABRICS_API_VERSION,
        .provider = MXL_FABRICS_PROVIDER_ANY,
        .caps = {.version = MXL_FABRICS_API_VERSION,
                 .flags = MXL_FABRICS_IFACE_CAP_REMOTE_WRITE |
                          MXL_FABRICS_IFACE_CAP_BLOCKING_OPERATIONS},
        .address = {transport->node, transport->service},
    };
}

static json_t *number_unless_zero(uint64_t number)
{
    return number ? json_integer((json_int_t)number) : NULL;
}

char *transport_options(const struct transport *transport)
{
    json_t *options =
        json_pack("{ss* ss* ss* so* so* sb sb sb sI}", "provider", transport->provider, "advertise",
                  transport->advertise, "paths", transport->paths, "controlPort",
                  number_unless_zero(transport->control_port), "cqDepth",
                  number_unless_zero(transport->cq_depth), "remoteWrite",
                  !transport->no_remote_write, "sdkProtocol", !transport->no_sdk_protocol,
                  "encrypt", transport->encrypt, "dscp", (json_int_t)transport->dscp);

    /* Otherwise the option is left out, so that the variable WEFT_DIRECT decides. */
    if (transport->no_direct)
        json_object_set_new(options, "direct", json_false());
    char *text = json_dumps(options, JSON_COMPACT);
    json_decref(options);
    return text ? text : FAIL(NULL, "cannot put the fabric's options into JSON");
}

/*
 * The settings of a target or an initiator, read from the interface and options of its Setup call.
 */
#pragma once

#include <mxl/fabrics.h>

#include "fabrics/paths.h"
#include "link/dialer.h"

struct settings {
    char provider[LINK_NAME_MAX]; /* "": any */
    char node[NET_TEXT_MAX], service[NET_TEXT_MAX];
    bool writes, direct, sdk_protocol, encrypt;
    char advertise[256];
    uint32_t control_port, queue_depth, dscp; /* 0: not given */

    bool is_path;
    enum path_mode mode;
    uint32_t priority; /* PRIORITY_BY_ORDER if not given */
};

/* Fails with MXL_ERR_INVALID_ARG, or with MXL_ERR_NO_FABRIC if it cannot encrypt as asked. */
mxlStatus settings_read(const mxlFabricsInterfaceConfig *interface, const char *options,
                        struct settings *settings);

/* The provider that was named, or else tcp. */
static inline const char *settings_main_provider(const struct settings *settings)
{
    return *settings->provider ? settings->provider : "tcp";
}

/* Whether links with these settings can work without libfabric, which is then not loaded. */
bool settings_need_no_fabric(const struct settings *settings);

/* Checks the provider and the node now, so that a wrong one fails Setup and not each link. */
bool settings_check_interface(struct settings *settings, struct ofi_providers *providers);

/* What a dialer's configuration takes from the settings. */
struct dialer_config settings_dialer_config(const struct settings *settings, struct poller *poller,
                                            struct ofi_providers *providers);

/* libfabric's name for one of MXL's providers; "any"; or NULL. */
const char *provider_name(mxlFabricsProvider provider);

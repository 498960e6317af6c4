/* One entry of "pull" in the settings: which server to call, and which of its flows to take. */
#pragma once

#include "replicate/selection.h"
#include "service/access.h"
#include "service/discovery.h"
#include "service/url.h"

struct pull_settings {
    json_t *entry;
    struct server_url url;             /* empty if the entry has none */
    struct discovery_target discovery; /* likewise; with a URL, it is what found that server */
    char token[TOKEN_MAX + 1];
    struct selection selection; /* its ids come from the URL and from "ids" */
};

/* The second also reads the token's file. Call pull_settings_free() even if they fail. */
bool pull_settings_parse(struct pull_settings *settings, json_t *entry);
bool pull_settings_read(struct pull_settings *settings, json_t *entry);
void pull_settings_free(struct pull_settings *settings);

/* The server, or the name under which servers are discovered, for people. */
static inline const char *pull_settings_source(const struct pull_settings *settings)
{
    return *settings->discovery.name ? settings->discovery.name : settings->url.server;
}

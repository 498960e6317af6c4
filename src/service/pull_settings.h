/* One entry of "pull" in the settings: which server to call, and which of its flows to take. */
#pragma once

#include "replicate/selection.h"
#include "service/access.h"
#include "service/url.h"

struct pull_settings {
    json_t *entry;
    struct server_url url;
    char token[TOKEN_MAX + 1];
    struct selection selection; /* its ids come from the URL and from "ids" */
};

/* Also reads the token's file. Call pull_settings_free() even if it fails. */
bool pull_settings_read(struct pull_settings *settings, json_t *entry);
void pull_settings_free(struct pull_settings *settings);

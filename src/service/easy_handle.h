/* The options that each of the service's libcurl handles has. */
#pragma once

#include "service/libraries.h"

/* Whether `ca_file` is NULL or can be read. If not, it sets the last error. */
bool ca_file_check(const char *ca_file);

/* The handle uses no proxy. If `ca_file` is not NULL, it trusts nothing else. */
bool easy_handle_set_up(CURL *easy, const char *ca_file);

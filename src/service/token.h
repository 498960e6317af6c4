/* The bearer token that admits a caller to the API. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

#include "service/limits.h"

/* Reads the file that the member "token_file" names. The token is "" if there is none. */
bool token_read(const json_t *object, char token[TOKEN_MAX + 1]);

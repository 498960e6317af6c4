/* The word that lets a caller in. */
#ifndef WEFT_RELAY_TOKEN_H
#define WEFT_RELAY_TOKEN_H

#include <jansson.h>
#include <stdbool.h>

#include "relay/limits.h"

/* The token in the file that "token_file" names, or "" if there is no such member. */
bool token_read(const json_t *object, char token[TOKEN_MOST + 1]);

#endif

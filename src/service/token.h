/* The word that lets a caller in. */
#ifndef WEFT_SERVICE_TOKEN_H
#define WEFT_SERVICE_TOKEN_H

#include <jansson.h>
#include <stdbool.h>

#include "service/limits.h"

/* The token in the file that "token_file" names, or "" if there is no such member. */
bool token_read(const json_t *object, char token[TOKEN_MOST + 1]);

#endif

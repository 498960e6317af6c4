/* Recognises containers by their first bytes, so that none is ever taken for raw media. */
#pragma once

#include "playout/input.h"

/* Peeks at the input. `*name` becomes that of its container or picture format, or NULL. */
bool container_recognize(struct media_input *input, const char **name);

/* Whether a file name's ending, such as "avi", promises a container or a compressed format. */
bool container_has_ending(const char *ending);

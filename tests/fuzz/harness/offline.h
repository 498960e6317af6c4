/* Keeps an address that comes out of an input from ever being used. */
#pragma once

#include <stdbool.h>

/* From now on a connect() or a bind() ends the process. False where the kernel has no seccomp. */
bool offline_enforce(void);

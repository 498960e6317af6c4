/* Writes a plan's files. */
#ifndef WEFT_INJECT_INSTALL_GENERATION_H
#define WEFT_INJECT_INSTALL_GENERATION_H

#include "inject/plan/plan.h"

/* Makes `folder`, laid out as store.h shows but for the manifest. Failures go to the findings. */
bool generation_write(struct plan *plan, const char *folder, unsigned timeout_s);

#endif

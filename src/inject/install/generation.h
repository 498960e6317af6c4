/* Writes a plan's files as a generation: one complete version of an injection. */
#pragma once

#include "inject/plan/plan.h"

/* Makes `folder` as store_paths.h shows it, without the manifest. Failures become findings. */
bool generation_write(struct plan *plan, const char *folder, unsigned timeout_s);

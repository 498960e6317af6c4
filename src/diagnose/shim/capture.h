/* Records a program's calls of fi_getinfo in a file, which probe/capture.c reads back. */
#pragma once

#include "diagnose/hints/hints.h"

/*
 * Appends lines of NAME=VALUE to the file: `library`, `filter` if FI_PROVIDER is set, the fields of
 * the call, and last `status`. Many processes may share the file.
 */
void capture_call(const char *path, const struct getinfo_call *call, int status);

/* Writes a stub: a shared library with a SONAME and dependencies, but no code and no symbols. */
#pragma once

#include "inject/elf/elf_file.h"

/*
 * Makes a new file with the machine, SONAME, needed libraries, filtee and version definitions of
 * `stub`. Sets the last error on failure.
 */
bool stub_write(const char *path, const struct elf_file *stub);

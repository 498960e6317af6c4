/* Parses the dynamic segment of an ELF file, for elf_file.c and its fuzzer. */
#ifndef WEFT_INJECT_ELF_DYNAMIC_H
#define WEFT_INJECT_ELF_DYNAMIC_H

#include <libelf.h>

#include "inject/elf/elf_file.h"

/*
 * Fills in all of `elf` but its path. Its strings point into `handle`, which must stay open. A NULL
 * `handle` counts as a damaged file. On failure the last error gives the cause, but no file name.
 */
bool dynamic_read(Elf *handle, struct elf_file *elf, enum elf_file_failure *failure);

#endif

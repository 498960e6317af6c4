/* Reads the dynamic segment of an ELF file, for image.c. */
#ifndef WEFT_INJECT_ELF_DYNAMIC_H
#define WEFT_INJECT_ELF_DYNAMIC_H

#include <libelf.h>

#include "inject/elf/elf_file.h"

/*
 * Fills in all but the path. The strings point into `elf`, which must stay open; it may be NULL.
 * On failure the last error says what is wrong, without the file's name.
 */
bool dynamic_read(Elf *handle, struct elf_file *elf, enum elf_file_failure *failure);

#endif

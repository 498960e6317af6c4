/* Reads the dynamic segment of an ELF file, for image.c. */
#ifndef WEFT_INJECT_DYNAMIC_H
#define WEFT_INJECT_DYNAMIC_H

#include <libelf.h>

#include "inject/image.h"

/*
 * Fills in all that follows from the program headers. The strings point into `elf`, which must stay
 * open. On failure the last error says what is wrong, without the file's name.
 */
bool dynamic_read(Elf *elf, struct image *image);

#endif

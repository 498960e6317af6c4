/* Reads the dynamic segment of an ELF file, for image.c. */
#ifndef WEFT_INJECT_DYNAMIC_H
#define WEFT_INJECT_DYNAMIC_H

#include <libelf.h>

#include "inject/image.h"

/*
 * Fills in all but the path. The strings point into `elf`, which must stay open; it may be NULL.
 * On failure the last error says what is wrong, without the file's name.
 */
bool dynamic_read(Elf *elf, struct image *image, enum image_failure *failure);

#endif

/* Opens ELF files and looks up their symbols. Reading a file runs none of its code. */
#pragma once

#include "inject/elf/dynamic.h"

/*
 * Reads a dynamically linked, 64-bit, little-endian file. Results are cached, and all paths to one
 * file give the same pointer, so files can be compared by address. On failure it returns NULL, sets
 * a last error that names the file, and sets `failure` unless that is NULL.
 */
const struct elf_file *elf_file_open(const char *path, enum elf_file_failure *failure);

/* The export that the loader would bind `wanted` to, or NULL. */
const struct symbol *elf_file_find(const struct elf_file *elf, const struct symbol *wanted);

/* Whether the file exports `name` to a reference that asks for no version. */
bool elf_file_defines(const struct elf_file *elf, const char *name);

const char *elf_file_machine_name(uint16_t machine);

/* Compares the release of a glibc with the one that a library was built for. */
#pragma once

#include "inject/elf/elf_file.h"

/*
 * If `user` needs a newer release than the libc.so.6 in `libc`, returns words that name both: "it
 * needs glibc 2.34, and that is glibc 2.28". Otherwise, or if that cannot be told, returns NULL.
 */
const char *libc_too_old(const struct elf_file *libc, const struct elf_file *user);

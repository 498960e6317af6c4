/* Puts a file's bytes in the program, with the assembler's .incbin. */
#pragma once

/*
 * Defines the array `name`, which ends at `name_end` with a NUL that the file lacks. `file` is an
 * absolute path, or lies in a folder that is given with -Wa,-I.
 */
#define EMBED(name, file)                                                                          \
    __asm__(".pushsection .rodata\n" #name ": .incbin \"" file "\"\n" #name "_end: .byte 0\n"      \
            ".popsection");                                                                        \
    extern const char(name)[] __attribute__((visibility("hidden"))),                               \
        name##_end[] __attribute__((visibility("hidden")))

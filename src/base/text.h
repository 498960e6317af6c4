/* Copies, cleans and parses text that comes from users and peers. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define TEXT_BOM "\xef\xbb\xbf"

/*
 * Copies as many whole characters as fit, with '?' for each control character and each byte that
 * is not UTF-8, so that the result is safe in a terminal and valid in JSON. Returns `out`.
 */
char *text_printable(char *out, size_t size, const char *text);

/* The length of the printable UTF-8 character that starts there, or 0 if there is none. */
size_t text_printable_length(const char *character);

/* Whether text_printable() would leave it as it is. */
bool text_is_printable(const char *text);

/* Whether it has nothing but ASCII letters, digits and characters of `punctuation`. */
bool text_is_plain(const char *text, const char *punctuation);

/* Returns `text` without its UTF-8 byte order mark, if it has one. */
const char *text_skip_bom(const char *text);

/* Copies `text`, truncating it to fit. Returns false if it was truncated. */
bool text_copy(char *out, size_t size, const char *text);

/* Reads a decimal number from `min` to `max` that makes up the whole of `text`. */
bool text_to_u64(const char *text, uint64_t min, uint64_t max, uint64_t *value);

/* Parses JSON from users, files and peers, within the limits below. */
#pragma once

#include <jansson.h>
#include <stddef.h>

enum {
    JSON_SIZE_LIMIT = 4 << 20, /* bytes */
    JSON_DEPTH_LIMIT = 64,     /* arrays and objects within each other */
    JSON_VALUE_LIMIT = 400000, /* of every kind, at every depth */
};

/*
 * Parses UTF-8, with or without a byte order mark. The top level must be an object, and if a key is
 * repeated, its last value counts. Returns a new reference, or NULL with a last error that starts
 * with `what`.
 */
json_t *json_parse_object(const char *text, size_t size, const char *what);

/* The same, but the top level must be an array. */
json_t *json_parse_array(const char *text, size_t size, const char *what);

/* As json_parse_object(), for a string and for a file. */
json_t *json_parse_string(const char *text, const char *what);
json_t *json_parse_file(const char *path);

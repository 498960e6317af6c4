/*
 * Reads the fields of JSON objects, and makes JSON values. A field that is missing, or has the
 * wrong type, reads as "", 0 or false.
 */
#pragma once

#include <jansson.h>
#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "base/text.h"

static inline const char *text_or_null(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

static inline const char *text_of(const json_t *object, const char *key)
{
    const char *text = text_or_null(object, key);
    return text ? text : "";
}

static inline uint64_t count_in(const json_t *object, const char *key)
{
    const json_int_t count = json_integer_value(json_object_get(object, key));
    return count > 0 ? (uint64_t)count : 0;
}

static inline bool flag_of(const json_t *object, const char *key)
{
    return json_is_true(json_object_get(object, key));
}

/* The index of the first item that equals `wanted`, or else the array's size. */
static inline size_t json_index_of(const json_t *array, const json_t *wanted)
{
    size_t i = 0;

    while (i < json_array_size(array) && !json_equal(json_array_get(array, i), wanted))
        i++;
    return i;
}

static inline bool json_has(const json_t *array, const json_t *wanted)
{
    return json_index_of(array, wanted) < json_array_size(array);
}

/* Appends `item` unless the array has its equal. Takes the reference to it. */
static inline void json_append_distinct(json_t *array, json_t *item)
{
    if (!json_has(array, item))
        json_array_append(array, item);
    json_decref(item);
}

static inline json_t *count_json(uint64_t count)
{
    return json_integer((json_int_t)(count & INT64_MAX));
}

/* Rounds to three decimals. NAN and infinity become null. */
static inline json_t *measure_json(double value)
{
    return isfinite(value) ? json_real(round(value * 1000) / 1000) : json_null();
}

/* For text that may not be UTF-8, such as a path. */
static inline json_t *text_json(const char *text)
{
    char clean[4096];
    return json_string(text_printable(clean, sizeof clean, text));
}

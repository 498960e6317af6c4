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

/*
 * The arguments of one fi_getinfo call, as a flat list of named fields. The shim records a
 * program's calls in this form, and `weft why` changes and replays them.
 */
#pragma once

#include <rdma/fabric.h>
#include <stdbool.h>
#include <stdio.h>

/* What a field means, and so how it can be relaxed. */
enum hint_kind {
    HINT_WANTED,   /* bits that the program asks for */
    HINT_ACCEPTED, /* bits that the program can live with */
    HINT_CHOICE,   /* one of several, where 0 is any */
    HINT_AMOUNT,   /* at least this much */
    HINT_NAME,
    HINT_ADDRESS, /* kept as hexadecimal */
};

struct hint_field {
    const char *name;
    enum hint_kind kind;
    int type;     /* how fi_tostr names its values, or HINT_UNNAMED */
    uint8_t part; /* which structure holds it */
    uint8_t size;
    uint16_t offset;
};

enum {
    HINT_UNNAMED = -1,
    HINT_TEXT_LIMIT = 520,
    HINT_OLD_MR_MODES = 3, /* FI_MR_BASIC and FI_MR_SCALABLE, which exclude the bits */

    /* Indices of the fields that code refers to directly. */
    HINT_PROVIDER = 0,
    HINT_API,
    HINT_FLAGS,
    HINT_NODE,
    HINT_COUNT = 53,
};

/* The fields are in order: those that a program would least like to change come first. */
extern const struct hint_field hint_fields[HINT_COUNT];

struct hints {
    struct hint {
        uint64_t number;
        char text[HINT_TEXT_LIMIT]; /* of a name or an address */
    } field[HINT_COUNT];
};

/* The input arguments of fi_getinfo. */
struct getinfo_call {
    uint32_t api;
    const char *node, *service;
    uint64_t flags;
    const struct fi_info *hints;
};

/* Returns the index of the field, or -1. */
int hints_find(const char *name);

/* Sets `mode` and `mr_mode` to accept everything, as a call without hints does. */
void hints_accept_all_modes(struct hints *hints);

void hints_from_call(struct hints *hints, const struct getinfo_call *call);

/* Fills in `blank`, which comes from fi_allocinfo. The result points into it and `hints`. */
struct getinfo_call hints_to_call(const struct hints *hints, struct fi_info *blank);

/* Writes a line, NAME=VALUE, for each field that is set. */
void hints_write(const struct hints *hints, FILE *out);

/* The arguments of one fi_getinfo call as a flat list of fields, to record, change and replay. */
#ifndef WEFT_HINTS_H
#define WEFT_HINTS_H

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

    /* The fields that are known by more than their name. */
    HINT_PROVIDER = 0,
    HINT_API,
    HINT_FLAGS,
    HINT_NODE,
    HINT_SERVICE,
    HINT_CAPS,
    HINT_COUNT = 53,
};

/* What a program would least like to change comes first. */
extern const struct hint_field hint_fields[HINT_COUNT];

struct hints {
    struct hint {
        uint64_t number;
        char text[HINT_TEXT_LIMIT]; /* of a name or an address */
    } field[HINT_COUNT];
};

/* fi_getinfo's arguments, but for the result. */
struct getinfo_call {
    uint32_t api;
    const char *node, *service;
    uint64_t flags;
    const struct fi_info *hints;
};

/* Returns the index of the field, or -1. */
int hints_find(const char *name);

/* As a call with no hints at all does. */
void hints_accept_all_modes(struct hints *hints);

void hints_from_call(struct hints *hints, const struct getinfo_call *call);

/* Fills in `blank`, from fi_allocinfo. The call points into it and into `hints`. */
struct getinfo_call hints_to_call(const struct hints *hints, struct fi_info *blank);

/* Writes a line, NAME=VALUE, for each field that is set. hints_read_line takes one back. */
void hints_write(const struct hints *hints, FILE *out);
bool hints_read_line(struct hints *hints, const char *name, const char *value);

#endif

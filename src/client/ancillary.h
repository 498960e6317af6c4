/*
 * Reads the ancillary data packets (SMPTE ST 291) of a data grain, which is an RFC 8331 payload
 * from its Length field on:
 *
 *     Length:16  ANC_Count:8  F:2  reserved:22
 *     then for each packet, padded to 32 bits:
 *     C:1  Line_Number:11  Horizontal_Offset:12  S:1  StreamNum:7
 *     DID:10  SDID:10  Data_Count:10  User_Data_Words:10 each  Checksum_Word:10
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    ANC_HEADER_SIZE = 6,
    ANC_LINE_UNSPECIFIC = 0x7fd, /* this and higher numbers name no single line */
    ANC_TIMECODE_SIZE = sizeof "00:00:00:00",
};

struct anc_reader {
    const uint8_t *bytes; /* after the header */
    size_t bit, bit_count;
    unsigned left;  /* packets */
    unsigned field; /* 1 or 2 in interlaced video, and otherwise 0 */
};

struct anc_packet {
    bool in_chroma; /* it was in the colour-difference channel, and not in luma */
    uint16_t line, horizontal_offset;
    int stream; /* its number in a link of several streams, or -1 */
    uint8_t did, sdid, count;
    uint8_t data[UINT8_MAX]; /* the low eight bits of each user data word */
    bool parity_is_good;     /* of DID, SDID and the count */
    bool checksum_is_good;
};

/* An ST 291 word has ten bits: bit 9 is the inverse of bit 8. */
static inline unsigned anc_word(unsigned nine_bits)
{
    return (nine_bits & 0x1ff) | (~nine_bits & 0x100) << 1;
}

/* The word for a byte, with even parity in bit 8. */
static inline unsigned anc_word_of_byte(uint8_t byte)
{
    return anc_word(byte | (unsigned)__builtin_parity(byte) << 8);
}

/* Whether `size` bytes hold a header and all that it announces. */
bool anc_is_complete(const uint8_t *grain, size_t size);

/* These set the last error if the grain is malformed. Call anc_next() while packets are `left`. */
bool anc_open(struct anc_reader *reader, const uint8_t *grain, size_t size);
bool anc_next(struct anc_reader *reader, struct anc_packet *packet);

/* What the packet carries, such as "timecode (ST 12-2)", or NULL if that is not known. */
const char *anc_name(const struct anc_packet *packet);

/*
 * For a packet of ST 12-2 that has a valid time, writes that as "10:00:00:00", with ';' before the
 * frames if it is drop-frame, and returns its source, such as "LTC". Otherwise it returns NULL.
 */
const char *anc_timecode(const struct anc_packet *packet, char text[ANC_TIMECODE_SIZE]);

#include "client/ancillary.h"

#include <stdio.h>

#include "base/error.h"

enum {
    WORD_BITS = 10,
    PACKET_HEADER_BITS = 32 + 3 * WORD_BITS,
    TIMECODE_ID = 0x60,
    TIMECODE_WORDS = 16,
};

static size_t stated_length(const uint8_t *grain)
{
    return (size_t)grain[0] << 8 | grain[1];
}

bool anc_is_complete(const uint8_t *grain, size_t size)
{
    return size >= ANC_HEADER_SIZE && stated_length(grain) <= size - ANC_HEADER_SIZE;
}

bool anc_open(struct anc_reader *reader, const uint8_t *grain, size_t size)
{
    *reader = (struct anc_reader){0};
    if (size < ANC_HEADER_SIZE)
        return FAIL(false, "the grain has %zu bytes, too few for a header", size);
    if (!anc_is_complete(grain, size))
        return FAIL(false, "the grain's Length is %zu bytes, and only %zu follow its header",
                    stated_length(grain), size - ANC_HEADER_SIZE);
    const unsigned field = grain[3] >> 6;
    if (field == 1)
        return FAIL(false, "the grain's field bits are 01, which RFC 8331 forbids");
    *reader = (struct anc_reader){.bytes = grain + ANC_HEADER_SIZE,
                                  .bit_count = 8 * stated_length(grain),
                                  .left = grain[2],
                                  .field = field ? field - 1 : 0};
    return true;
}

/* The caller has checked that the bits are there. */
static unsigned take_bits(struct anc_reader *reader, unsigned count)
{
    unsigned value = 0;

    for (; count > 0; count--, reader->bit++)
        value = value << 1 | (reader->bytes[reader->bit / 8] >> (7 - reader->bit % 8) & 1);
    return value;
}

static bool has_bits(const struct anc_reader *reader, size_t count)
{
    return reader->bit + count <= reader->bit_count ||
           FAIL(false, "a packet runs past the grain's Length of %zu bytes", reader->bit_count / 8);
}

static uint8_t take_header_word(struct anc_reader *reader, struct anc_packet *packet, unsigned *sum)
{
    const unsigned word = take_bits(reader, WORD_BITS);

    packet->parity_is_good &= word == anc_word_of_byte((uint8_t)word);
    *sum += word;
    return (uint8_t)word;
}

bool anc_next(struct anc_reader *reader, struct anc_packet *packet)
{
    unsigned sum = 0;

    if (!has_bits(reader, PACKET_HEADER_BITS))
        return false;
    packet->in_chroma = take_bits(reader, 1);
    packet->line = (uint16_t)take_bits(reader, 11);
    packet->horizontal_offset = (uint16_t)take_bits(reader, 12);
    const unsigned stream = take_bits(reader, 8);
    packet->stream = stream & 0x80 ? (int)(stream & 0x7f) : -1;
    packet->parity_is_good = true;
    packet->did = take_header_word(reader, packet, &sum);
    packet->sdid = take_header_word(reader, packet, &sum);
    packet->count = take_header_word(reader, packet, &sum);

    if (!has_bits(reader, ((size_t)packet->count + 1) * WORD_BITS))
        return false;
    for (unsigned i = 0; i < packet->count; i++) {
        const unsigned word = take_bits(reader, WORD_BITS);
        packet->data[i] = (uint8_t)word;
        sum += word;
    }
    packet->checksum_is_good = take_bits(reader, WORD_BITS) == anc_word(sum);
    reader->bit = howmany(reader->bit, 32) * 32;
    reader->left--;
    return true;
}

const char *anc_name(const struct anc_packet *packet)
{
    /* Each row covers a range of DID << 8 | SDID. The first that fits counts. */
    static const struct {
        uint16_t first, last;
        const char *name;
    } names[] = {
        {0x4101, 0x4101, "payload identifier (ST 352)"},
        {0x4105, 0x4105, "AFD and bar data (ST 2016-3)"},
        {0x4106, 0x4106, "pan and scan (ST 2016-4)"},
        {0x4107, 0x4107, "SCTE 104 (ST 2010)"},
        {0x4108, 0x4108, "DVB or SCTE VBI data (ST 2031)"},
        {0x410c, 0x410c, "HDR metadata (ST 2108-1)"},
        {0x4302, 0x4302, "subtitles (OP-47)"},
        {0x4303, 0x4303, "multipacket (OP-47)"},
        {0x4501, 0x4509, "audio metadata (ST 2020)"},
        {0x5001, 0x5001, "wide screen signalling (RDD 8)"},
        {0x5000, 0x5fff, "user application"},
        {0x6060, 0x6060, "timecode (ST 12-2)"},
        {0x6061, 0x6061, "high frame rate timecode (ST 12-3)"},
        {0x6101, 0x6101, "CEA-708 captions (ST 334)"},
        {0x6102, 0x6102, "CEA-608 captions (ST 334)"},
        {0x8000, 0x80ff, "marked for deletion"},
        {0xc000, 0xcfff, "user application"},
        {0xe000, 0xe3ff, "audio control (ST 299-1)"},
        {0xe400, 0xe7ff, "audio (ST 299-1)"},
    };
    const unsigned id = (unsigned)packet->did << 8 | packet->sdid;

    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (id >= names[i].first && id <= names[i].last)
            return names[i].name;
    return NULL;
}

/*
 * Bits 4 to 7 of the 16 words are the 64 bits of ST 12-1, in which the digits of the time alternate
 * with user bits. Bit 3 of the first eight words makes a byte that names the source.
 */
const char *anc_timecode(const struct anc_packet *packet, char text[ANC_TIMECODE_SIZE])
{
    static const char *const sources[] = {"LTC", "VITC1", "VITC2"};
    /* Frames, seconds, minutes and hours. Flags take the rest of each tens digit. */
    static const unsigned tens_masks[] = {3, 7, 7, 3}, limits[] = {40, 60, 60, 24};
    unsigned parts[4], source = 0;

    if (packet->did != TIMECODE_ID || packet->sdid != TIMECODE_ID ||
        packet->count != TIMECODE_WORDS)
        return NULL;
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        const unsigned units = packet->data[4 * i] >> 4;
        parts[i] = (packet->data[4 * i + 2] >> 4 & tens_masks[i]) * 10 + units;
        if (units > 9 || parts[i] >= limits[i])
            return NULL;
    }
    for (unsigned i = 0; i < 8; i++)
        source |= (packet->data[i] >> 3 & 1u) << i;
    const bool drops_frames = packet->data[2] & 0x40;
    snprintf(text, ANC_TIMECODE_SIZE, "%02u:%02u:%02u%c%02u", parts[3], parts[2], parts[1],
             drops_frames ? ';' : ':', parts[0]);
    return source < COUNT_OF(sources) ? sources[source] : "other";
}

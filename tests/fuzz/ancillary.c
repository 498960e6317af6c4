/* Fuzzes the reader of a data grain's ancillary packets. */
#include "client/ancillary.h"

#include "fuzz/harness/fuzz.h"
#include "playout/source.h"

static void check_packet(const struct anc_reader *reader, const struct anc_packet *packet)
{
    const char *name = anc_name(packet);
    char timecode[ANC_TIMECODE_SIZE];

    REQUIRE(reader->bit % 32 == 0 && reader->bit < reader->bit_count + 32);
    REQUIRE(packet->line < 2048 && packet->horizontal_offset < 4096 && packet->stream < 128);
    if (anc_timecode(packet, timecode))
        REQUIRE(name && strlen(timecode) == ANC_TIMECODE_SIZE - 1 && strcmp(timecode, "24") < 0);
}

bool fuzz_one(const char *data, size_t size)
{
    struct anc_reader reader;
    struct anc_packet packet;

    if (!anc_open(&reader, (const uint8_t *)data, size))
        return fuzz_refused("grain");
    REQUIRE(ANC_HEADER_SIZE + reader.bit_count / 8 <= size);
    while (reader.left > 0) {
        if (!anc_next(&reader, &packet))
            return fuzz_refused("grain");
        check_packet(&reader, &packet);
    }
    return true;
}

void fuzz_seeds(void)
{
    /* A packet of 16 words with the DID and SDID of timecode. */
    static const uint8_t timecode[38] = {0, 32, 1, 0, 0, 0, 0, 0x90, 0, 0, 0x98, 0x26, 0x04, 0x42};
    const struct flow_info info = {
        .format = {.kind = MXL_DATA_FORMAT_DATA, .total_slices = 4096, .slice_sizes = {1}},
        .batch_units = 1};
    struct media_source *pattern = pattern_create(&info);
    const void *grain;
    size_t got;

    REQUIRE(pattern && pattern->read(pattern, 1, &grain, &got));
    fuzz_seed(grain, 32);
    fuzz_seed(timecode, sizeof timecode);
    free(pattern);
}

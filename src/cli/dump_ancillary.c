/* Prints the packets of an ancillary data flow, for `weft dump`. */
#include <inttypes.h>

#include "base/clock.h"
#include "base/error.h"
#include "cli/cli.h"
#include "cli/dump.h"
#include "client/ancillary.h"
#include "client/follower.h"

#define ROW "%-12s  %4s  %-5s  %-34s  %-8s  %s\n"

enum {
    HEX_SIZE = 3 * UINT8_MAX + 1
};

struct anc_dump {
    const struct dump_options *options;
    struct follower follower;
    uint64_t shown;  /* grains */
    uint64_t next;   /* the index after the last of them */
    uint64_t faults; /* malformed grains and damaged packets */
};

static char *hex_of(const struct anc_packet *packet, const char *separator, char text[HEX_SIZE])
{
    char *end = text;

    *end = '\0';
    for (unsigned i = 0; i < packet->count; i++)
        end += sprintf(end, "%s%02x", i > 0 ? separator : "", packet->data[i]);
    return text;
}

static json_t *packet_json(const struct anc_packet *packet)
{
    char hex[HEX_SIZE], timecode[ANC_TIMECODE_SIZE];
    const char *source = anc_timecode(packet, timecode);

    return json_pack(
        "{si si ss so? si si ss? sb sb ss ss* ss*}", "line", packet->line, "horizontal_offset",
        packet->horizontal_offset, "channel", packet->in_chroma ? "C" : "Y", "stream",
        packet->stream >= 0 ? json_integer(packet->stream) : NULL, "did", packet->did, "sdid",
        packet->sdid, "name", anc_name(packet), "checksum_ok", packet->checksum_is_good,
        "parity_ok", packet->parity_is_good, "data", hex_of(packet, "", hex), "timecode",
        source ? timecode : NULL, "timecode_source", source);
}

static void print_packet(uint64_t index, const struct anc_packet *packet)
{
    const char *name = anc_name(packet), *verdict = packet->parity_is_good ? "ok" : "PARITY";
    char number[24], line[8] = "any", id[8], content[HEX_SIZE], timecode[ANC_TIMECODE_SIZE];
    const char *source = anc_timecode(packet, timecode);

    snprintf(number, sizeof number, "%" PRIu64, index);
    if (packet->line < ANC_LINE_UNSPECIFIC)
        snprintf(line, sizeof line, "%u", packet->line);
    snprintf(id, sizeof id, "%02X/%02X", packet->did, packet->sdid);
    if (source)
        snprintf(content, sizeof content, "%s %s", timecode, source);
    else
        hex_of(packet, " ", content);
    printf(ROW, number, line, id, name ? name : "unknown",
           packet->checksum_is_good ? verdict : "WRONG", content);
}

static void show_grain(struct anc_dump *dump, uint64_t index, const uint8_t *grain, size_t size)
{
    json_t *packets = dump->options->json ? json_array() : NULL;
    struct anc_reader reader;
    struct anc_packet packet;
    bool is_sound = anc_open(&reader, grain, size);

    while (reader.left > 0 && (is_sound = anc_next(&reader, &packet))) {
        dump->faults += !packet.checksum_is_good || !packet.parity_is_good;
        if (packets)
            json_array_append_new(packets, packet_json(&packet));
        else
            print_packet(index, &packet);
    }
    dump->faults += !is_sound;
    if (packets)
        cli_print_json(json_pack("{ss sI si so ss*}", "event", "grain", "index", (json_int_t)index,
                                 "field", (int)reader.field, "packets", packets, "error",
                                 is_sound ? NULL : weft_last_error()));
    else if (!is_sound)
        printf("%-12" PRIu64 "  malformed: %s\n", index, weft_last_error());
    fflush(stdout);
}

/* Some writers commit no grain for a frame that has no packet, so a gap is no fault. */
static void show_gap(const struct anc_dump *dump, uint64_t end)
{
    if (dump->shown == 0 || end <= dump->next)
        return;
    const uint64_t count = end - dump->next;
    if (dump->options->json)
        dump_print_gap_json(dump->next, count);
    else
        printf("%-12" PRIu64 "  %" PRIu64 " grain%s skipped, invalid or not read in time\n",
               dump->next, count, count == 1 ? "" : "s");
}

/* A grain is shown once it has all of its payload, which may be before it has all of its slices. */
static void take_range(struct anc_dump *dump, const struct flow_range *range)
{
    const size_t committed =
        (size_t)range->to_slice * dump->follower.flow->info.format.slice_sizes[0];
    uint8_t grain[MXL_DATA_FORMAT_GRAIN_SIZE];
    const size_t size = MIN(MIN(committed, range->grain_size), sizeof grain);

    memcpy(grain, range->payload, size);
    if (range->index < dump->next || !follower_still_holds(&dump->follower, range) ||
        (range->to_slice < range->total_slices && !anc_is_complete(grain, size)))
        return;
    show_gap(dump, range->index);
    show_grain(dump, range->index, grain, size);
    dump->shown++;
    dump->next = range->index + 1;
}

int dump_ancillary(const struct found_flow *found, const struct dump_options *options)
{
    struct anc_dump dump = {.options = options};
    uint64_t deadline = clock_deadline(options->timeout_ns);
    enum follow_event event = FOLLOW_NOTHING;
    struct flow_range range;

    follower_start(&dump.follower, &found->flow, found->is_new);
    if (!options->json)
        printf(ROW, "INDEX", "LINE", "ID", "TYPE", "CHECKSUM", "DATA");
    while (event != FOLLOW_ENDED && dump.shown < options->count && !cli_stopping() &&
           !ferror(stdout)) {
        event = follower_next(&dump.follower, STOP_CHECK_MS * NS_PER_MS, &range);
        if (event == FOLLOW_FAILED)
            return cli_fail("%s", weft_last_error());
        if (event == FOLLOW_DISCONTINUITY) {
            cli_note("the flow's index went back to %" PRIu64, range.index);
            dump.next = range.index;
        } else if (event == FOLLOW_MEDIA) {
            take_range(&dump, &range);
            deadline = clock_deadline(options->timeout_ns);
        } else if (clock_now_ns() >= deadline) {
            return cli_fail("flow %s had no grain for %g s", found->flow.info.id,
                            (double)options->timeout_ns / (double)NS_PER_S);
        }
    }
    if (event == FOLLOW_ENDED)
        show_gap(&dump, dump.follower.next);
    if (dump.faults > 0)
        return cli_fail("found %" PRIu64 " malformed grains or damaged packets", dump.faults);
    return CLI_OK;
}

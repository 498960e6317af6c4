/* A sink that writes raw units or WAV. */
#include <stdlib.h>

#include "base/error.h"
#include "playout/sink.h"
#include "playout/wav.h"

struct raw_sink {
    struct media_sink sink;
    struct media_output *output;
    const struct flow_info *info;
    bool wav;
    bool torn;     /* a write failed, perhaps part of the way */
    uint64_t size; /* of the whole units written */
};

static bool write_header(struct raw_sink *raw, uint64_t length)
{
    uint8_t header[WAV_HEADER_SIZE];

    wav_make_header(header, raw->info, length);
    return output_write(raw->output, header, sizeof header);
}

static bool raw_write(struct media_sink *sink, size_t track, uint64_t position, const void *units,
                      size_t count)
{
    struct raw_sink *raw = CONTAINER_OF(sink, struct raw_sink, sink);
    const size_t size = count * flow_unit_size(raw->info);

    (void)track, (void)position;
    /* The header says "unknown" until the end, so that a recording that is killed can be read. */
    raw->torn = (raw->wav && raw->size == 0 && !write_header(raw, WAV_LENGTH_UNKNOWN)) ||
                !output_write(raw->output, units, size);
    if (!raw->torn)
        raw->size += size;
    return !raw->torn;
}

/* Removes a partly written unit, as after a full disk, and puts the length in the WAV header. */
static bool finish_file(struct raw_sink *raw)
{
    const size_t header_size = raw->wav && raw->size > 0 ? WAV_HEADER_SIZE : 0;

    if (raw->torn && !output_truncate(raw->output, header_size + raw->size))
        return false;
    return header_size == 0 || (output_seek(raw->output, 0) && write_header(raw, raw->size) &&
                                output_seek(raw->output, header_size + raw->size));
}

static bool raw_close(struct media_sink *sink)
{
    struct raw_sink *raw = CONTAINER_OF(sink, struct raw_sink, sink);
    const bool finished = !output_can_seek(raw->output) || finish_file(raw);

    free(raw);
    return finished;
}

struct media_sink *raw_sink_create(struct media_output *output, const struct flow_info *info,
                                   bool wav)
{
    struct raw_sink *raw = malloc(sizeof *raw);

    if (!raw)
        return FAIL(NULL, "no memory to write %s", output->name);
    *raw = (struct raw_sink){
        .sink = {raw_write, raw_close, output}, .output = output, .info = info, .wav = wav};
    return &raw->sink;
}

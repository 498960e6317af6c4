/* Scales v210 down into a JPEG, reading the ring in place. */
#include "service/preview.h"

#include <math.h>
#include <setjmp.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <jpeglib.h>

#include "base/error.h"
#include "client/flow.h"
#include "client/layout.h"

enum {
    THUMBNAIL_MAX = 320, /* pixels, either way */
    JPEG_QUALITY = 80,
};

struct thumbnail {
    uint32_t width, height;
    uint8_t *rgb;
};

/* Six pixels of v210 are twelve values, Cb Y Cr Y and so on, three to a word. */
static double v210_value(const uint8_t *line, uint32_t place)
{
    uint32_t word;

    memcpy(&word, line + place / 3 * sizeof word, sizeof word);
    return word >> place % 3 * 10 & 1023;
}

static uint8_t to_byte(double level)
{
    return (uint8_t)(fmin(fmax(level, 0), 1) * 255 + 0.5);
}

/* Uses the BT.709 matrix, whatever the flow's colour space. */
static void convert_pixel(const uint8_t *line, uint32_t x, uint8_t rgb[3])
{
    const double y = (v210_value(line, 2 * x + 1) - V210_BLACK) / (V210_WHITE - V210_BLACK);
    const double cb = (v210_value(line, x / 2 * 4) - V210_NO_COLOUR) / 896;
    const double cr = (v210_value(line, x / 2 * 4 + 2) - V210_NO_COLOUR) / 896;

    rgb[0] = to_byte(y + 1.5748 * cr);
    rgb[1] = to_byte(y - 0.1873 * cb - 0.4681 * cr);
    rgb[2] = to_byte(y + 1.8556 * cb);
}

static bool is_good(const struct read_flow *flow, uint64_t index, uint8_t **payload)
{
    mxlGrainInfo grain;

    return mxlFlowReaderGetGrainNonBlocking(flow->reader, index, &grain, payload) ==
               MXL_STATUS_OK &&
           !(grain.flags & MXL_GRAIN_FLAG_INVALID) &&
           flow_check_grain(&flow->info, grain.grainSize, grain.totalSlices);
}

static bool shrink(const struct read_flow *flow, uint64_t index, const struct thumbnail *picture)
{
    const struct flow_info *info = &flow->info;
    uint8_t *payload, *rgb = picture->rgb;

    if (!is_good(flow, index, &payload))
        return false;
    for (uint32_t y = 0; y < picture->height; y++) {
        const size_t line = (size_t)y * info->format.total_slices / picture->height;
        for (uint32_t x = 0; x < picture->width; x++, rgb += 3)
            convert_pixel(payload + line * info->format.slice_sizes[0],
                          x * info->format.frame_width / picture->width, rgb);
    }
    /* Orders the reads above before this check that the grain has not been overwritten. */
    atomic_thread_fence(memory_order_acquire);
    return is_good(flow, index, &payload);
}

static void leave_encoder(j_common_ptr encoder)
{
    longjmp(*(jmp_buf *)encoder->client_data, 1);
}

static bool encode_to(FILE *out, const struct thumbnail *picture)
{
    jmp_buf escape;
    struct jpeg_error_mgr errors;
    struct jpeg_compress_struct encoder = {.err = jpeg_std_error(&errors), .client_data = &escape};

    errors.error_exit = leave_encoder; /* the default would end the process */
    if (setjmp(escape) != 0) {
        jpeg_destroy_compress(&encoder);
        return false;
    }
    jpeg_create_compress(&encoder);
    jpeg_stdio_dest(&encoder, out);
    encoder.image_width = picture->width;
    encoder.image_height = picture->height;
    encoder.input_components = 3;
    encoder.in_color_space = JCS_RGB;
    jpeg_set_defaults(&encoder);
    jpeg_set_quality(&encoder, JPEG_QUALITY, TRUE);
    jpeg_start_compress(&encoder, TRUE);
    while (encoder.next_scanline < picture->height) {
        JSAMPROW row = picture->rgb + (size_t)encoder.next_scanline * picture->width * 3;
        jpeg_write_scanlines(&encoder, &row, 1);
    }
    jpeg_finish_compress(&encoder);
    jpeg_destroy_compress(&encoder);
    return true;
}

static void *encode(const struct thumbnail *picture, size_t *size)
{
    char *jpeg = NULL;
    FILE *out = open_memstream(&jpeg, size);
    const bool encoded = out && encode_to(out, picture);

    if (out && fclose(out) == 0 && encoded)
        return jpeg;
    free(jpeg);
    return FAIL(NULL, "no memory for a picture");
}

static void *make_thumbnail(const struct read_flow *flow, size_t *size)
{
    const uint32_t width = flow->info.format.frame_width,
                   height = format_frame_height(&flow->info.format);
    const uint32_t longest = MAX(MAX(width, height), THUMBNAIL_MAX);
    struct thumbnail picture = {MAX(width * THUMBNAIL_MAX / longest, 1),
                                MAX(height * THUMBNAIL_MAX / longest, 1), NULL};
    const uint64_t head = flow_head(flow);
    void *jpeg;

    picture.rgb = malloc((size_t)picture.width * picture.height * 3);
    if (!picture.rgb)
        return FAIL(NULL, "no memory for a picture");
    if (head > 0 && (shrink(flow, head, &picture) || shrink(flow, head - 1, &picture)))
        jpeg = encode(&picture, size);
    else
        jpeg = FAIL(NULL, "the flow has no whole picture just now");
    free(picture.rgb);
    return jpeg;
}

void *preview_thumbnail(mxlInstance domain, const char *id, size_t *size)
{
    struct read_flow flow;

    if (flow_look(&flow, domain, id, WEFT_LOOK_GLANCE) != MXL_STATUS_OK)
        return NULL;
    void *jpeg = flow.info.format.kind == MXL_DATA_FORMAT_VIDEO
                     ? make_thumbnail(&flow, size)
                     : FAIL(NULL, "the flow is not video");
    flow_close(&flow);
    return jpeg;
}

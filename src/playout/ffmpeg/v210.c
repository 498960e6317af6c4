#include "playout/ffmpeg/v210.h"

#include <string.h>

#include "client/layout.h"

enum {
    ALPHA_PLANE = 3,
    ALPHA_MAX = 1023,
    KEY_RANGE = V210_WHITE - V210_BLACK,
};

size_t v210_fill_size(int width, int height)
{
    return (size_t)format_v210_line_size((uint32_t)width) * (size_t)height;
}

bool v210_has_key(const struct flow_info *info)
{
    return info->format.slice_sizes[1] != 0 && !info->file_lacks_key;
}

static int open_once(struct v210_codec *v210, const AVCodec *codec, int width, int height)
{
    if (v210->codec)
        return 0;
    v210->packet = av_packet_alloc();
    v210->codec = avcodec_alloc_context3(codec);
    if (!v210->packet || !v210->codec)
        return AVERROR(ENOMEM);
    v210->codec->width = width;
    v210->codec->height = height;
    v210->codec->pix_fmt = V210_PLANAR(false);
    v210->codec->time_base = (AVRational){1, 1};
    return avcodec_open2(v210->codec, codec, NULL);
}

static uint16_t *alpha_line(const AVFrame *picture, int y)
{
    return (uint16_t *)(picture->data[ALPHA_PLANE] + (ptrdiff_t)y * picture->linesize[ALPHA_PLANE]);
}

static void pack_key(const AVFrame *picture, unsigned opaque, uint8_t *key)
{
    uint16_t levels[ALPHA_MAX + 1];

    for (unsigned alpha = 0; alpha <= ALPHA_MAX; alpha++)
        levels[alpha] =
            (uint16_t)(V210_BLACK + (MIN(alpha, opaque) * KEY_RANGE + opaque / 2) / opaque);
    for (int y = 0; y < picture->height; y++) {
        const uint16_t *line = alpha_line(picture, y);
        for (int x = 0; x < picture->width; x += 3, key += sizeof(uint32_t)) {
            uint32_t word = 0;
            for (int i = 0; i < 3 && x + i < picture->width; i++)
                word |= (uint32_t)levels[line[x + i] & ALPHA_MAX] << 10 * i;
            memcpy(key, &word, sizeof word);
        }
    }
}

const uint8_t *v210_pack(struct v210_codec *v210, AVFrame *picture, unsigned opaque)
{
    const int width = picture->width, height = picture->height;
    const bool has_key = picture->format == V210_PLANAR(true);
    int code = open_once(v210, avcodec_find_encoder(AV_CODEC_ID_V210), width, height);

    /* The encoder takes the first three planes. */
    picture->format = V210_PLANAR(false);
    if (code >= 0)
        code = avcodec_send_frame(v210->codec, picture);
    if (code >= 0)
        code = avcodec_receive_packet(v210->codec, v210->packet);
    if (code >= 0 && has_key)
        code = av_grow_packet(v210->packet, (int)format_key_line_size((uint32_t)width) * height);
    if (code < 0)
        return FAIL_AV(NULL, code, "cannot pack a picture as v210");
    if (has_key)
        pack_key(picture, opaque, v210->packet->data + v210_fill_size(width, height));
    return v210->packet->data;
}

static int unpack_key(const uint8_t *key, AVFrame *picture)
{
    const int line_size = FFALIGN(picture->width * (int)sizeof(uint16_t), 64);
    AVBufferRef *plane =
        av_buffer_alloc((size_t)line_size * (size_t)picture->height + AV_INPUT_BUFFER_PADDING_SIZE);
    uint32_t word = 0;

    if (!plane)
        return AVERROR(ENOMEM);
    picture->format = V210_PLANAR(true);
    picture->buf[ALPHA_PLANE] = plane;
    picture->data[ALPHA_PLANE] = plane->data;
    picture->linesize[ALPHA_PLANE] = line_size;
    for (int y = 0; y < picture->height; y++) {
        uint16_t *line = alpha_line(picture, y);
        for (int x = 0; x < picture->width; x++, word >>= 10) {
            if (x % 3 == 0) {
                memcpy(&word, key, sizeof word);
                key += sizeof word;
            }
            const int level = av_clip((int)(word & ALPHA_MAX) - V210_BLACK, 0, KEY_RANGE);
            line[x] = (uint16_t)((level * ALPHA_MAX + KEY_RANGE / 2) / KEY_RANGE);
        }
    }
    return 0;
}

bool v210_unpack(struct v210_codec *v210, const struct flow_info *info, const uint8_t *unit,
                 AVFrame *picture)
{
    const int width = (int)info->format.frame_width;
    const int height = (int)format_frame_height(&info->format);
    int code = open_once(v210, avcodec_find_decoder(AV_CODEC_ID_V210), width, height);

    if (code >= 0) {
        v210->packet->data = (uint8_t *)unit; /* which the decoder copies, as it has no owner */
        v210->packet->size = (int)v210_fill_size(width, height);
        code = avcodec_send_packet(v210->codec, v210->packet);
    }
    if (code >= 0)
        code = avcodec_receive_frame(v210->codec, picture);
    if (code >= 0 && v210_has_key(info))
        code = unpack_key(unit + v210_fill_size(width, height), picture);
    return code >= 0 || FAIL_AV(false, code, "cannot unpack a picture of v210");
}

void v210_close(struct v210_codec *v210)
{
    avcodec_free_context(&v210->codec);
    av_packet_free(&v210->packet);
}

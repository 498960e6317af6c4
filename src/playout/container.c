#include "playout/container.h"

#include <string.h>
#include <strings.h>

#include "base/util.h"
#include "playout/module.h"

enum {
    SIGNATURE_SIZE = 12,
    TS_SYNC_BYTE = 0x47,
    TS_PACKET_SIZE = 188,
    M2TS_PREFIX_SIZE = 4,
    TS_PACKETS_TO_CHECK = 5,
};

/* Each has at least four bytes, so that raw media is unlikely to begin with one. */
#define SIGNATURE(offset, bytes, name)                                                             \
    {                                                                                              \
        offset, sizeof(bytes) - 1, bytes, name                                                     \
    }
static const struct {
    size_t offset, size;
    const char *bytes, *name;
} signatures[] = {
    SIGNATURE(4, "ftyp", "MP4 or QuickTime"),
    SIGNATURE(4, "moov", "QuickTime"),
    SIGNATURE(4, "mdat", "QuickTime"),
    SIGNATURE(4, "wide", "QuickTime"),
    SIGNATURE(0, "\x1a\x45\xdf\xa3", "Matroska"),
    SIGNATURE(0, "nut/multimed", "NUT"),
    SIGNATURE(0, "\x06\x0e\x2b\x34", "MXF"),
    SIGNATURE(8, "AVI ", "AVI"),
    SIGNATURE(0, "\0\0\1\xba", "an MPEG program stream"),
    SIGNATURE(0, "\0\0\1\xb3", "MPEG video"),
    /* A start code, and the header of a delimiter or of the first parameter set. */
    SIGNATURE(0, "\0\0\0\1\x09", "H.264"),
    SIGNATURE(0, "\0\0\0\1\x27", "H.264"),
    SIGNATURE(0, "\0\0\0\1\x67", "H.264"),
    SIGNATURE(0, "\0\0\0\1\x40\1", "H.265"),
    SIGNATURE(0, "\0\0\0\1\x46\1", "H.265"),
    SIGNATURE(0, "FLV\1", "FLV"),
    SIGNATURE(0, "\x30\x26\xb2\x75\x8e\x66", "ASF"),
    SIGNATURE(0, "DKIF", "IVF"),
    SIGNATURE(0, "YUV4MPEG2", "Y4M"),
    SIGNATURE(0, "OggS", "Ogg"),
    SIGNATURE(0, "fLaC", "FLAC"),
    SIGNATURE(0, "ID3\2\0", "MP3"),
    SIGNATURE(0, "ID3\3\0", "MP3"),
    SIGNATURE(0, "ID3\4\0", "MP3"),
    SIGNATURE(8, "AIFF", "AIFF"),
    SIGNATURE(8, "AIFC", "AIFF"),
    SIGNATURE(0, ".snd", "Sun audio"),
    SIGNATURE(0, "riff.\x91", "Wave64"),
    SIGNATURE(0, "caff", "CAF"),
    SIGNATURE(0, "\x89PNG", "PNG"),
    SIGNATURE(0, "GIF8", "GIF"),
    SIGNATURE(6, "JFIF", "JPEG"),
    SIGNATURE(6, "Exif", "JPEG"),
    SIGNATURE(8, "WEBP", "WebP"),
};

static bool has_bytes(const struct media_input *input, size_t offset, const char *bytes,
                      size_t size)
{
    return input->peeked_size >= offset + size && memcmp(input->peeked + offset, bytes, size) == 0;
}

/* A transport stream has no header, but each of its packets has the sync byte after `prefix`. */
static bool recognize_transport_stream(struct media_input *input, size_t prefix, const char **name)
{
    const size_t packet_size = prefix + TS_PACKET_SIZE;

    for (size_t i = 0; i < TS_PACKETS_TO_CHECK; i++) {
        if (!input_peek(input, i * packet_size + prefix + 1))
            return false;
        if (!has_bytes(input, i * packet_size + prefix, &(char){TS_SYNC_BYTE}, 1))
            return true;
    }
    /* In raw media of one value, such as a flat picture, every word would begin with that byte. */
    if (memcmp(input->peeked + prefix, input->peeked + prefix + 16, 16) != 0)
        *name = "an MPEG transport stream";
    return true;
}

/*
 * MP3, AAC and AC-3 may have no header but the sync word of each frame. Raw media can begin with
 * those few bits by chance, so FFmpeg is asked whether more frames follow.
 */
static bool recognize_audio_frames(struct media_input *input, const char **name)
{
    const bool has_mpeg_sync = has_bytes(input, 0, "\xff", 1) && input->peeked[1] >= 0xe0;

    if (!has_mpeg_sync && !has_bytes(input, 0, "\x0b\x77", 2))
        return true;
    if (!input_peek(input, INPUT_PEEK_LIMIT))
        return false;
    const struct ffmpeg_module *ffmpeg = ffmpeg_module_load();
    if (ffmpeg && ffmpeg->recognizes(input))
        *name = "compressed audio";
    return true;
}

bool container_recognize(struct media_input *input, const char **name)
{
    *name = NULL;
    if (!input_peek(input, SIGNATURE_SIZE))
        return false;
    for (size_t i = 0; i < COUNT_OF(signatures) && !*name; i++)
        if (has_bytes(input, signatures[i].offset, signatures[i].bytes, signatures[i].size))
            *name = signatures[i].name;
    return *name || (recognize_transport_stream(input, 0, name) &&
                     recognize_transport_stream(input, M2TS_PREFIX_SIZE, name) &&
                     (*name || recognize_audio_frames(input, name)));
}

bool container_has_ending(const char *ending)
{
    static const char *const endings[] = {
        "aac",  "aif",  "aiff", "avi", "caf", "flac", "flv", "gif", "jpeg", "jpg",
        "m2ts", "m4a",  "m4v",  "mka", "mp3", "mpeg", "mpg", "mts", "mxf",  "ogg",
        "ogv",  "opus", "png",  "ts",  "w64", "webm", "wmv", "y4m",
    };

    for (size_t i = 0; i < COUNT_OF(endings); i++)
        if (strcasecmp(ending, endings[i]) == 0)
            return true;
    return false;
}

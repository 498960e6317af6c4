#include "playout/ffmpeg/reader.h"

#include <string.h>

enum {
    IO_BUFFER_SIZE = 1 << 15, /* longer reads go straight into the packet */
};

bool reader_is_stopping(const struct clip_reader *reader)
{
    return reader->closing || reader->request->stopping();
}

static int interrupts(void *opaque)
{
    return reader_is_stopping(opaque);
}

static int read_bytes(void *opaque, uint8_t *buffer, int size)
{
    struct clip_reader *reader = opaque;
    struct media_input *input = reader->request->input;
    size_t got;

    while (!reader_is_stopping(reader)) {
        if (!input_read_some(input, buffer, (size_t)size, &got))
            return AVERROR(errno);
        if (got > 0 || input->ended)
            return got > 0 ? (int)got : AVERROR_EOF;
    }
    return AVERROR_EXIT;
}

static int64_t seek_bytes(void *opaque, int64_t offset, int whence)
{
    struct media_input *input = ((struct clip_reader *)opaque)->request->input;

    if (whence == AVSEEK_SIZE)
        return (int64_t)input->size;
    if (whence != SEEK_SET || offset < 0)
        return AVERROR(EINVAL);
    return input_seek(input, (uint64_t)offset) ? offset : AVERROR(errno);
}

static enum clip_status fail_unrecognized(const struct clip_reader *reader)
{
    return FAIL(CLIP_UNRECOGNIZED, "%s is in no format that FFmpeg recognises", reader->name);
}

bool reader_recognizes(const struct media_input *input)
{
    uint8_t bytes[INPUT_PEEK_LIMIT + AVPROBE_PADDING_SIZE] = {0};
    const AVProbeData data = {.filename = "", .buf = bytes, .buf_size = (int)input->peeked_size};
    int score_to_beat = AVPROBE_SCORE_EXTENSION;

    memcpy(bytes, input->peeked, input->peeked_size);
    return av_probe_input_format2(&data, true, &score_to_beat) != NULL;
}

/*
 * Finds the format from the bytes alone. Given the file's name, FFmpeg would take any bytes for the
 * headerless format of that ending, and would draw a text file as a picture.
 */
static enum clip_status probe_input(struct clip_reader *reader, const AVInputFormat **found)
{
    struct media_input *input = reader->request->input;
    uint8_t *buffer = av_malloc(IO_BUFFER_SIZE);

    reader->io = buffer ? avio_alloc_context(buffer, IO_BUFFER_SIZE, 0, reader, read_bytes, NULL,
                                             input->is_file ? seek_bytes : NULL)
                        : NULL;
    if (!reader->io) {
        av_free(buffer);
        return FAIL(CLIP_FAILED, "no memory to read %s", reader->name);
    }
    if (input->is_file && !input_seek(input, 0))
        return CLIP_FAILED;
    const int score = av_probe_input_buffer2(reader->io, found, "", NULL, 0, 0);
    if (score < 0 && score != AVERROR_INVALIDDATA)
        return FAIL_AV(CLIP_FAILED, score, "cannot read %s", reader->name);
    return score > AVPROBE_SCORE_RETRY ? CLIP_OPEN : fail_unrecognized(reader);
}

/* A URL's protocol may be its format too, as RTSP's is, so FFmpeg has had its name to go by. */
static bool is_guess(const AVFormatContext *format)
{
    const AVInputFormat *found = format->iformat;
    /* The first datagrams of a transport stream get the same score as an ending does. */
    const bool went_by_ending = format->probe_score == AVPROBE_SCORE_EXTENSION &&
                                found->extensions && av_match_ext(format->url, found->extensions);

    return !(found->flags & AVFMT_NOFILE) &&
           (format->probe_score <= AVPROBE_SCORE_RETRY || went_by_ending ||
            found == av_find_input_format("tty"));
}

enum clip_status reader_open(struct clip_reader *reader)
{
    const struct clip_request *request = reader->request;
    const AVInputFormat *found = NULL;
    AVDictionary *options = NULL;

    reader_close(reader);
    const enum clip_status status = request->input ? probe_input(reader, &found) : CLIP_OPEN;
    if (status != CLIP_OPEN)
        return status;
    reader->format = avformat_alloc_context();
    if (!reader->format)
        return FAIL(CLIP_FAILED, "no memory to read %s", reader->name);
    reader->format->pb = reader->io;
    reader->format->interrupt_callback = (AVIOInterruptCB){interrupts, reader};
    /* As with ffmpeg, a playlist in a file may name other files, but nothing on a network. */
    if (request->input)
        av_dict_set(&options, "protocol_whitelist", "file,crypto,data", 0);

    int code = avformat_open_input(&reader->format, reader->name, found, &options);
    av_dict_free(&options);
    if (code >= 0 && !request->input && is_guess(reader->format))
        return fail_unrecognized(reader);
    if (code >= 0)
        code = avformat_find_stream_info(reader->format, NULL);
    return code >= 0 ? CLIP_OPEN : FAIL_AV(CLIP_FAILED, code, "cannot read %s", reader->name);
}

void reader_close(struct clip_reader *reader)
{
    avformat_close_input(&reader->format);
    if (reader->io)
        av_freep(&reader->io->buffer);
    avio_context_free(&reader->io);
}

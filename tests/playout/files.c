/* WAV headers as writers other than ffmpeg make them, and the test pattern's ancillary data. */
#include <limits.h>
#include <stdio.h>

#include "base/error.h"
#include "base/file.h"
#include "client/fixture.h"
#include "playout/source.h"

/* 16-bit mono at 48 kHz, and the samples 0.5 and -1. */
#define FORMAT "fmt \x10\0\0\0\1\0\1\0\x80\xbb\0\0\0\x77\1\0\2\0\x10\0"
#define SAMPLES "\0\x40\0\x80"

#define PLAY(bytes) play_bytes(bytes, sizeof(bytes) - 1)

/* Returns how many samples the file holds, which must be SAMPLES, or -1 if it is refused. */
static int play_bytes(const char *bytes, size_t size)
{
    const struct flow_info info = {.format = {.kind = MXL_DATA_FORMAT_AUDIO,
                                              .rate = {48000, 1},
                                              .channel_count = 1,
                                              .sample_size = sizeof(float)},
                                   .batch = 16,
                                   .batch_units = 16};
    char path[PATH_MAX];
    struct media_input input;
    struct wav wav;
    const void *units;
    size_t got = 0;

    snprintf(path, sizeof path, "%s/clip.wav", test_folder());
    assert_true(file_replace(path, bytes, size, 0600));
    assert_true(input_open(&input, path, never_stopping) && input_peek(&input, WAV_SIGNATURE_SIZE));
    assert_true(wav_recognize(&input));
    struct media_source *clip =
        wav_read_header(&input, &wav) ? raw_source_create(&input, &wav, &info, false) : NULL;
    if (clip) {
        assert_true(clip->read(clip, info.batch, &units, &got));
        const float *samples = units;
        assert_true(got >= 2 && samples[0] == 0.5f && samples[1] == -1.0f);
        free(clip);
    }
    input_close(&input);
    return clip ? (int)got : -1;
}

static void test_chunks_around_the_samples_are_skipped(void **state)
{
    assert_int_equal(PLAY("RIFF\x40\0\0\0WAVEJUNK\3\0\0\0abc\0" FORMAT "data\4\0\0\0" SAMPLES
                          "LIST\4\0\0\0INFO"),
                     2);
}

static void test_placeholder_lengths_mean_until_the_end(void **state)
{
    /* Of sox, GStreamer and arecord on a pipe, and of a recorder that died. */
    assert_int_equal(PLAY("RIFF\x24\xf0\xff\x7fWAVE" FORMAT "data\0\xf0\xff\x7f" SAMPLES), 2);
    assert_int_equal(PLAY("RIFF\x24\0\xff\x7fWAVE" FORMAT "data\0\0\xff\x7f" SAMPLES), 2);
    assert_int_equal(PLAY("RIFF\x24\0\0\x80WAVE" FORMAT "data\0\0\0\x80" SAMPLES), 2);
    assert_int_equal(PLAY("RIFF\x24\0\0\0WAVE" FORMAT "data\0\0\0\0" SAMPLES), 2);
}

static void test_rf64_has_its_length_in_ds64(void **state)
{
    assert_int_equal(
        PLAY("RF64\xff\xff\xff\xffWAVEds64\x10\0\0\0\0\0\0\0\0\0\0\0\4\0\0\0\0\0\0\0" FORMAT
             "data\xff\xff\xff\xff" SAMPLES "LIST\4\0\0\0INFO"),
        2);
}

static void test_tags_after_samples_of_unknown_length_are_not_played(void **state)
{
#define UNKNOWN "RIFF\x24\0\xff\x7fWAVE" FORMAT "data\0\0\xff\x7f" SAMPLES
    assert_int_equal(PLAY(UNKNOWN "LIST\5\0\0\0INFOx"), 2);
    assert_int_equal(PLAY(UNKNOWN "cue \4\0\0\0\0\0\0\0LIST\4\0\0\0adtl"), 2);
    assert_int_equal(PLAY(UNKNOWN "LIST\4\0\0\0loud"), 8);
    assert_int_equal(PLAY(UNKNOWN "LIST"), 4);
}

static void test_the_tags_of_an_empty_file_are_not_played(void **state)
{
    assert_int_equal(PLAY("RIFF\x30\0\0\0WAVE" FORMAT "data\0\0\0\0LIST\4\0\0\0INFO"), -1);
    assert_contains(weft_last_error(), "holds no media");
}

static void test_impossible_headers_are_refused(void **state)
{
    assert_int_equal(PLAY("RIFF\x10\0\0\0WAVEdata\4\0\0\0" SAMPLES), -1);
    assert_contains(weft_last_error(), "no channels");
    assert_int_equal(PLAY("RIFF\x10\0\0\0WAVEJUNK\xf0\xff\xff\xff"), -1);
    assert_contains(weft_last_error(), "limit");
    assert_int_equal(PLAY("RIFF\x28\0\0\0WAVEfmt \x10\0\0\0\1\0\1\0\x80\xbb\0\0\0\0\0\0\0\0\x10\0"
                          "data\4\0\0\0" SAMPLES),
                     -1);
    assert_contains(weft_last_error(), "blocks of 0 bytes");
}

static void test_the_data_pattern_is_one_packet_with_parity_and_checksum(void **state)
{
    const struct flow_info info = {
        .format = {.kind = MXL_DATA_FORMAT_DATA, .total_slices = 4096, .slice_sizes = {1}},
        .batch_units = 1};
    /* The words 0x250, 0x101, 0x102, 0x200, 0x101 and 0x154, after RFC 8331's headers. */
    const uint8_t second[] = {0,    12,   1,    0,    0,    0,    0x7f, 0xff, 0xff,
                              0x00, 0x94, 0x10, 0x14, 0x0a, 0x00, 0x40, 0x55, 0x40};
    struct media_source *pattern = pattern_create(&info);
    const void *grain;
    size_t got;

    assert_true(pattern->read(pattern, 1, &grain, &got) && pattern->read(pattern, 1, &grain, &got));
    assert_memory_equal(grain, second, sizeof second);
    free(pattern);
}

TEST_MAIN(cmocka_unit_test(test_chunks_around_the_samples_are_skipped),
          cmocka_unit_test(test_placeholder_lengths_mean_until_the_end),
          cmocka_unit_test(test_rf64_has_its_length_in_ds64),
          cmocka_unit_test(test_tags_after_samples_of_unknown_length_are_not_played),
          cmocka_unit_test(test_the_tags_of_an_empty_file_are_not_played),
          cmocka_unit_test(test_impossible_headers_are_refused),
          cmocka_unit_test(test_the_data_pattern_is_one_packet_with_parity_and_checksum))

/* Streaming stores: AVX2 where the processor has it, NEON on aarch64, and otherwise memcpy. */
#include "link/direct/copy.h"

#include <stdbool.h>
#include <string.h>

enum {
    LINE = 64,
    BLOCK = 128,
    PAGE = 4096,
    STRIDE = 4 * PAGE,
    WORTH_STREAMING = 32 << 10,
};

#if defined(__x86_64__)
#include <immintrin.h>

#define CAN_STREAM __builtin_cpu_supports("avx2")

__attribute__((target("avx2"))) static void stream_block(uint8_t *to, const uint8_t *from)
{
    const __m256i *in = (const __m256i *)from;
    __m256i *out = (__m256i *)to;
    const __m256i a = _mm256_loadu_si256(in), b = _mm256_loadu_si256(in + 1);
    const __m256i c = _mm256_loadu_si256(in + 2), d = _mm256_loadu_si256(in + 3);

    _mm256_stream_si256(out, a);
    _mm256_stream_si256(out + 1, b);
    _mm256_stream_si256(out + 2, c);
    _mm256_stream_si256(out + 3, d);
}

/* The processor reads ahead within each page, so it fetches more at once from four than from one.
 */
__attribute__((target("avx2"))) static void stream_blocks(uint8_t *to, const uint8_t *from,
                                                          size_t size)
{
    size_t done = 0;

    for (; size - done >= STRIDE; done += STRIDE)
        for (size_t start = done; start < done + PAGE; start += BLOCK)
            for (size_t at = start; at < start + STRIDE; at += PAGE)
                stream_block(to + at, from + at);
    for (; done < size; done += BLOCK)
        stream_block(to + done, from + done);
    _mm_sfence(); /* streaming stores are not ordered before the count that publishes them */
}

#elif defined(__aarch64__)

#define CAN_STREAM true

/* The store that publishes the count is a release, which orders these too. */
static void stream_blocks(uint8_t *to, const uint8_t *from, size_t size)
{
    for (size_t at = 0; at < size; at += LINE)
        __asm__ volatile("ldp q0, q1, [%1]\n\tldp q2, q3, [%1, #32]\n\t"
                         "stnp q0, q1, [%0]\n\tstnp q2, q3, [%0, #32]"
                         :
                         : "r"(to + at), "r"(from + at)
                         : "v0", "v1", "v2", "v3", "memory");
}

#else

#define CAN_STREAM false

#define stream_blocks memcpy
#endif

void copy_streaming(uint8_t *to, const uint8_t *from, size_t size)
{
    if (size < WORTH_STREAMING || !CAN_STREAM) {
        memcpy(to, from, size);
        return;
    }

    const size_t head = -(uintptr_t)to % LINE, body = (size - head) / BLOCK * BLOCK;
    memcpy(to, from, head);
    stream_blocks(to + head, from + head, body);
    memcpy(to + head + body, from + head + body, size - head - body);
}

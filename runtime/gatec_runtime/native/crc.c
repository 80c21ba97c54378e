/* Speed up the CRC-32 that an .npz file needs, which with zlib alone takes a tenth of a fast run.
 *
 * A CRC is a remainder of polynomials over GF(2), so 16 bytes can be moved 64 bytes on, and added to the data there,
 * by multiplying them by a power of x. Doing so all along leaves 64 bytes with the same remainder, for zlib to finish.
 */
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#if defined(__x86_64__)
#include <immintrin.h>

#define POWERS 0x154442bd4, 0x1c6e41596 /* x^(512 + 32) and x^(512 - 32), reflected */

/* The same function for registers of either width. */
#define DEFINE_FOLD(name, features, type, multiply, ...)                                                          \
    __attribute__((target(features))) static void name(const char *data, size_t lines, uint32_t crc, void *rest) { \
        const type powers = {__VA_ARGS__};                                                                         \
        type sum[LINE / sizeof(type)], next;                                                                       \
        memcpy(sum, data, LINE);                                                                                   \
        sum[0][0] ^= (uint32_t)~crc;                                                                               \
        while (data += LINE, --lines) {                                                                            \
            __builtin_prefetch(data + 64 * LINE);                                                                  \
            _Pragma("GCC unroll 4") for (size_t i = 0; i < LINE / sizeof(type); i++) {                             \
                memcpy(&next, data + i * sizeof next, sizeof next);                                                \
                sum[i] = multiply(sum[i], powers, 0x00) ^ multiply(sum[i], powers, 0x11) ^ next;                   \
            }                                                                                                      \
        }                                                                                                          \
        memcpy(rest, sum, LINE);                                                                                   \
    }

enum { LINE = 64 };

DEFINE_FOLD(fold, "pclmul", __m128i, _mm_clmulepi64_si128, POWERS)
DEFINE_FOLD(fold_wide, "avx2,vpclmulqdq", __m256i, _mm256_clmulepi64_epi128, POWERS, POWERS)
#endif

/* Fold `lines` of 64 bytes, which follow data whose CRC was `crc`, into the 64 at `rest`. Gives 0 if it cannot. */
int gatec_fold_crc(const void *data, size_t lines, uint32_t crc, void *rest) {
#if defined(__x86_64__)
    if (lines && __builtin_cpu_supports("pclmul")) {
        int is_wide = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("vpclmulqdq");
        (is_wide ? fold_wide : fold)(data, lines, crc, rest);
        return 1;
    }
#endif
    return 0;
}

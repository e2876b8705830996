// What differs between processors and compilers.
#pragma once

#include <cstdint>
#include <cstring>

#if defined(_MSC_VER)
#include <intrin.h>
#endif
#if defined(__x86_64__) || defined(_M_X64)
#include <emmintrin.h>
#define DIMRED_SSE2
#elif defined(__aarch64__) && !defined(__AARCH64EB__)
#include <arm_neon.h>
#define DIMRED_NEON
#else
#error "The kernel is for x86-64 and 64-bit Arm. Elsewhere Arrow does its work."
#endif

// On Windows GCC does not align the stack for AVX, so a vector that is stored there can crash the process.
#if defined(DIMRED_SSE2) && defined(__GNUC__) && !defined(_WIN32)
#include <immintrin.h>
// A function with one of these marks may run only where `best_instructions` allows.
#define DIMRED_AVX2 __attribute__((target("avx2,fma,bmi,bmi2,popcnt"), flatten))
#define DIMRED_AVX512 __attribute__((target("avx512bw,avx512dq,avx512vbmi2,avx512vl,fma,bmi,bmi2,popcnt"), flatten))
#endif

namespace dimred {

// Each set of vector instructions includes those before it.
enum Instructions { BASELINE, AVX2, AVX512 };

inline Instructions best_instructions() {
#if defined(DIMRED_AVX2)
    if (__builtin_cpu_supports("avx512vbmi2") && __builtin_cpu_supports("avx512dq")) return AVX512;
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && __builtin_cpu_supports("bmi2")) return AVX2;
#endif
    return BASELINE;
}

inline const char* name_of(Instructions instructions) {
#if defined(DIMRED_NEON)
    return "NEON";
#endif
    return instructions == AVX512 ? "AVX-512" : instructions == AVX2 ? "AVX2" : "SSE2";
}

constexpr uint64_t TOP_BIT = uint64_t{1} << 63;

// The positions of the lowest and the highest bit are undefined for zero.
#if defined(__GNUC__)
inline int lowest_bit(uint64_t bits) { return __builtin_ctzll(bits); }
inline int highest_bit(uint64_t bits) { return 63 - __builtin_clzll(bits); }
inline int count_bits(uint64_t bits) { return __builtin_popcountll(bits); }
inline uint64_t high_product(uint64_t a, uint64_t b) { return uint64_t((unsigned __int128)a * b >> 64); }
#else
inline int lowest_bit(uint64_t bits) {
    unsigned long position;
    _BitScanForward64(&position, bits);
    return int(position);
}
inline int highest_bit(uint64_t bits) {
    unsigned long position;
    _BitScanReverse64(&position, bits);
    return int(position);
}
inline int count_bits(uint64_t bits) { return int(__popcnt64(bits)); }
inline uint64_t high_product(uint64_t a, uint64_t b) { return __umulh(a, b); }
#endif

// The first byte is the lowest.
inline uint64_t eight_bytes(const char* at) {
    uint64_t word;
    std::memcpy(&word, at, sizeof word);
    return word;
}

// Sixty-four bytes of text. Each question about them is answered with a bit for each byte.
class Window {
  public:
    static constexpr size_t SIZE = 64;

    // Writes `first` plus the position of each set bit. Writing some entries too many, up to `SIZE`, is quicker than a
    // loop whose length the processor cannot foresee.
    static void write_positions(uint64_t bits, uint32_t first, uint32_t* out) {
        do {
            for (int each = 0; each < 10; each++) {
                *out++ = first + lowest_bit(bits | TOP_BIT);
                bits &= bits - 1;
            }
        } while (bits);
    }

#if defined(DIMRED_SSE2)
    explicit Window(const char* at) {
        for (int part = 0; part < 4; part++) parts[part] = _mm_loadu_si128((const __m128i*)at + part);
    }

    uint64_t equal_to(char byte) const {
        return top_bits([&](__m128i part) { return _mm_cmpeq_epi8(part, _mm_set1_epi8(byte)); });
    }

    uint64_t outside_ascii() const {
        return top_bits([](__m128i part) { return part; });
    }

  private:
    __m128i parts[4];

    template <class Test>
    uint64_t top_bits(Test test) const {
        auto bits = [&](int part) { return uint64_t(_mm_movemask_epi8(test(parts[part]))) << (16 * part); };
        return bits(0) | bits(1) | bits(2) | bits(3);
    }
#else
    explicit Window(const char* at) {
        for (int part = 0; part < 4; part++) parts[part] = vld1q_u8((const uint8_t*)at + 16 * part);
    }

    uint64_t equal_to(char byte) const {
        return passing([&](uint8x16_t part) { return vceqq_u8(part, vdupq_n_u8(uint8_t(byte))); });
    }

    uint64_t outside_ascii() const {
        return passing([](uint8x16_t part) { return vcgtq_u8(part, vdupq_n_u8(127)); });
    }

  private:
    uint8x16_t parts[4];

    // Each byte that passes keeps a bit of its own, and three rounds of adding neighbours gather eight into one.
    template <class Test>
    uint64_t passing(Test test) const {
        const uint8x16_t own_bit = vreinterpretq_u8_u64(vdupq_n_u64(0x8040201008040201));
        auto bits = [&](int part) { return vandq_u8(test(parts[part]), own_bit); };
        uint8x16_t sums = vpaddq_u8(vpaddq_u8(bits(0), bits(1)), vpaddq_u8(bits(2), bits(3)));
        return vgetq_lane_u64(vreinterpretq_u64_u8(vpaddq_u8(sums, sums)), 0);
    }
#endif
};

#if defined(DIMRED_AVX512)
// A `Window` that is held in a single AVX-512 vector.
class Window512 {
  public:
    DIMRED_AVX512 static void write_positions(uint64_t bits, uint32_t first, uint32_t* out) {
        const __m512i places = _mm512_set_epi64(
            0x3f3e3d3c3b3a3938, 0x3736353433323130, 0x2f2e2d2c2b2a2928, 0x2726252423222120, 0x1f1e1d1c1b1a1918,
            0x1716151413121110, 0x0f0e0d0c0b0a0908, 0x0706050403020100
        );
        __m512i packed = _mm512_maskz_compress_epi8(bits, places);
        for (int written = 0; written < count_bits(bits); written += 16) {
            __m512i positions = _mm512_maskz_cvtepu8_epi32(0xffff, _mm512_maskz_extracti32x4_epi32(0xf, packed, 0));
            _mm512_storeu_si512(out + written, _mm512_add_epi32(positions, _mm512_set1_epi32(int(first))));
            packed = _mm512_maskz_alignr_epi64(0xff, packed, packed, 2);
        }
    }

    DIMRED_AVX512 explicit Window512(const char* at) : bytes(_mm512_loadu_si512(at)) {}
    DIMRED_AVX512 uint64_t equal_to(char byte) const { return _mm512_cmpeq_epi8_mask(bytes, _mm512_set1_epi8(byte)); }
    DIMRED_AVX512 uint64_t outside_ascii() const { return _mm512_movepi8_mask(bytes); }

  private:
    __m512i bytes;
};
#endif

}  // namespace dimred

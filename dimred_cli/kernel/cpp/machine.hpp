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
// A function with this mark may run only where has_avx2() is true.
#define DIMRED_AVX2 __attribute__((target("avx2,fma,bmi,bmi2,popcnt"), flatten))
#endif

namespace dimred {

inline bool has_avx2() {
#if defined(DIMRED_AVX2)
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && __builtin_cpu_supports("bmi2");
#else
    return false;
#endif
}

inline const char* vector_instructions() {
#if defined(DIMRED_NEON)
    return "NEON";
#else
    return has_avx2() ? "AVX2" : "SSE2";
#endif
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

}  // namespace dimred

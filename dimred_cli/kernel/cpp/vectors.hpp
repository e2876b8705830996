// The functions of `lanes.hpp`, compiled for each set of vector instructions, and the choice among those at run time.
#pragma once

#include "numbers.hpp"
#include "totals.hpp"

namespace dimred {

constexpr double NOT_A_NUMBER = std::numeric_limits<double>::quiet_NaN();

// The fields of one column in consecutive rows of text. The 24 bytes before any field may be loaded.
struct Band {
    // The nearest cache holds a line from each of this many rows, which the next columns then share.
    static constexpr size_t MAX_ROWS = 256;
    const char* text;
    // A row's field starts at starts[row * stride], and ends one byte before the next entry.
    const uint32_t* starts;
    size_t stride;
    size_t rows;
};

// Without vectors, `NumberReader` reads every field, and the totals take one value at a time.
struct Scalar {
    using Window = dimred::Window;
};

inline bool read_plain_numbers(Scalar, const Band& band, char, double* values) {
    std::fill_n(values, band.rows, NOT_A_NUMBER);
    return false;
}

inline void add_to_totals(Scalar, const double* values, size_t count, Totals& totals) {
    Totals sum = totals;
    for (size_t at = 0; at < count; at++) sum.add(values[at]);
    totals = sum;
}

// Vectors of 64-bit lanes, and the same bits seen in other ways.
#define DIMRED_VECTOR_TYPES(lanes)                                  \
    constexpr size_t LANES = lanes;                                 \
    using Words = uint64_t __attribute__((vector_size(8 * lanes))); \
    using Signed = int64_t __attribute__((vector_size(8 * lanes))); \
    using Bytes = uint8_t __attribute__((vector_size(8 * lanes)));  \
    using Doubles = double __attribute__((vector_size(8 * lanes)));

// Each namespace below has the type `Vectors`, which selects its functions, and these operations.
//   in_fours(digits)           the values of each lane's first and last four digits, in its two halves
//   times_ten_thousand(words)  the lower half of each lane, times 10,000
//   less_product(c, a, b)      c - a * b, rounded once
#if defined(DIMRED_NEON) && defined(__GNUC__)
namespace neon {
#define DIMRED_IN_LANES inline
DIMRED_VECTOR_TYPES(2)
struct Vectors : Scalar {};
inline Words in_fours(Words digits) {
    uint16x8_t pairs = uint16x8_t(digits) * (10 << 8 | 1) >> 8;
    return Words(uint32x4_t(pairs) * (100 << 16 | 1) >> 16);
}
inline Words times_ten_thousand(Words words) { return Words(vmull_n_u32(vmovn_u64(uint64x2_t(words)), 10000)); }
inline Doubles less_product(Doubles c, Doubles a, Doubles b) { return vfmsq_f64(c, a, b); }
#include "lanes.hpp"
}  // namespace neon
using Baseline = neon::Vectors;
#else
using Baseline = Scalar;
#endif

#if defined(DIMRED_AVX2)
namespace avx2 {
#define DIMRED_IN_LANES DIMRED_AVX2 inline
DIMRED_VECTOR_TYPES(4)
struct Vectors : Scalar {};
DIMRED_IN_LANES Words in_fours(Words digits) {
    __m256i pairs = _mm256_maddubs_epi16(__m256i(digits), _mm256_set1_epi16(1 << 8 | 10));
    return Words(_mm256_madd_epi16(pairs, _mm256_set1_epi32(1 << 16 | 100)));
}
DIMRED_IN_LANES Words times_ten_thousand(Words words) {
    return Words(_mm256_mul_epu32(__m256i(words), _mm256_set1_epi64x(10000)));
}
DIMRED_IN_LANES Doubles less_product(Doubles c, Doubles a, Doubles b) { return _mm256_fnmadd_pd(a, b, c); }
#include "lanes.hpp"
template <class Work>
DIMRED_IN_LANES auto run(Work work) { return work(Vectors()); }
#undef DIMRED_IN_LANES
}  // namespace avx2

namespace avx512 {
#define DIMRED_IN_LANES DIMRED_AVX512 inline
DIMRED_VECTOR_TYPES(8)
struct Vectors {
    using Window = Window512;
};
DIMRED_IN_LANES Words in_fours(Words digits) {
    __m512i pairs = _mm512_maddubs_epi16(__m512i(digits), _mm512_set1_epi16(1 << 8 | 10));
    return Words(_mm512_madd_epi16(pairs, _mm512_set1_epi32(1 << 16 | 100)));
}
DIMRED_IN_LANES Words times_ten_thousand(Words words) {
    return Words(_mm512_maskz_mul_epu32(0xff, __m512i(words), _mm512_set1_epi64(10000)));
}
DIMRED_IN_LANES Doubles less_product(Doubles c, Doubles a, Doubles b) { return _mm512_fnmadd_pd(a, b, c); }
#include "lanes.hpp"
template <class Work>
DIMRED_IN_LANES auto run(Work work) { return work(Vectors()); }
}  // namespace avx512
#endif

// Calls `work` with the `Vectors` of these instructions. All that it calls is compiled anew to use them.
template <class Work>
auto with_vectors([[maybe_unused]] Instructions instructions, Work work) {
#if defined(DIMRED_AVX2)
    if (instructions == AVX512) return avx512::run(work);
    if (instructions == AVX2) return avx2::run(work);
#endif
    return work(Baseline());
}

}  // namespace dimred

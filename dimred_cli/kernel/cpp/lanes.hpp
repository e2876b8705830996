// Plain numbers such as -12.345, several at once. Each has one 64-bit lane of a vector.
#pragma once

#include <limits>

#include "fields.hpp"
#include "numbers.hpp"

#if defined(DIMRED_AVX2)
#include <immintrin.h>
#define DIMRED_LANES 4
#define DIMRED_IN_LANES DIMRED_AVX2 inline
#elif defined(DIMRED_NEON) && defined(__GNUC__)
#define DIMRED_LANES 2
#define DIMRED_IN_LANES inline
#endif

#if defined(DIMRED_LANES)
namespace dimred {

constexpr size_t LANES = DIMRED_LANES;
using Words = uint64_t __attribute__((vector_size(8 * LANES)));
using Signed = int64_t __attribute__((vector_size(8 * LANES)));
using Halves = uint32_t __attribute__((vector_size(8 * LANES)));
using Quarters = uint16_t __attribute__((vector_size(8 * LANES)));
using Bytes = uint8_t __attribute__((vector_size(8 * LANES)));
using Doubles = double __attribute__((vector_size(8 * LANES)));

// `gathered` gives the eight bytes at each of the offsets. `less_product` gives c - a * b, rounded once.
#if defined(DIMRED_AVX2)
DIMRED_IN_LANES Words gathered(const char* text, const uint32_t* offsets, size_t back) {
    auto word = [&](int lane) { return eight_bytes(text + (offsets[lane] - back)); };
    return Words{word(0), word(1), word(2), word(3)};
}
DIMRED_IN_LANES Words widened(const uint32_t* at) {
    return Words(_mm256_cvtepu32_epi64(_mm_loadu_si128((const __m128i*)at)));
}
DIMRED_IN_LANES Doubles less_product(Doubles c, Doubles a, Doubles b) { return _mm256_fnmadd_pd(a, b, c); }
#else
DIMRED_IN_LANES Words gathered(const char* text, const uint32_t* offsets, size_t back) {
    return Words{eight_bytes(text + (offsets[0] - back)), eight_bytes(text + (offsets[1] - back))};
}
DIMRED_IN_LANES Words widened(const uint32_t* at) { return Words(vmovl_u32(vld1_u32(at))); }
DIMRED_IN_LANES Doubles less_product(Doubles c, Doubles a, Doubles b) { return vfmsq_f64(c, a, b); }
#endif

// A whole number below 2^52 is the low bits of the double that is 2^52 larger.
DIMRED_IN_LANES Doubles as_doubles(Words whole) { return Doubles(whole | 0x4330000000000000) - 0x1p52; }

// Each byte holds a digit, with the first in the lowest byte.
DIMRED_IN_LANES Doubles decimal_value(Words digits) {
    Quarters pairs = Quarters(digits) * (10 << 8 | 1) >> 8;
    Words fours = Words(Halves(pairs) * (100 << 16 | 1) >> 16);
    return as_doubles(fours & 0xffff) * 10000 + as_doubles(fours >> 32);
}

// Returns (upper * 10^8 + lower) / divisor, correctly rounded, or NaN where it is too near halfway to tell.
// The numerator is split exactly into a double and a remainder, which corrects the first quotient (Dekker 1971).
DIMRED_IN_LANES Doubles long_quotient(Doubles upper, Doubles lower, Doubles divisor) {
    const Doubles shift = Doubles{} - 1e8;
    Doubles numerator = less_product(lower, upper, shift);
    Doubles remainder = less_product(-numerator, upper, shift) + lower;
    Doubles quotient = numerator / divisor;
    Doubles correction = (less_product(numerator, quotient, divisor) + remainder) / divisor;
    Doubles least = quotient + correction * (1 - 0x1p-40);
    Doubles most = quotient + correction * (1 + 0x1p-40);
    return Doubles(Words(least) | Words(least != most));
}

// Reads the fields that begin at `starts` from their last WORDS * 8 bytes. Any other text than a sign, digits
// and a mark gives NaN, and so does a longer one.
template <int WORDS>
DIMRED_IN_LANES Doubles plain_numbers(const char* text, const uint32_t* starts, char mark) {
    // Ten to the 22nd is the last power that a double holds exactly.
    constexpr int LONGEST = std::min(8 * WORDS, 23);
    constexpr double WORTH[] = {1, 1e8, 1e16};
    Words is_negative = Words(gathered(text, starts, 7) >> 56 == '-');
    Signed lengths = Signed(widened(starts + 1) - widened(starts) - 1 + is_negative);
    Words faults = Words(lengths > LONGEST);

    Words digits[WORDS];
    Words whole_part[WORDS];
    Words mark_bits = {};
    Words has_mark = {};
    Doubles divisor = Doubles{} + 1;
    for (int word = WORDS - 1; word >= 0; word--) {
        int64_t from_end = 8 * (WORDS - word);
        Signed foreign = from_end - lengths;
        Words own = Words(foreign < 8) << (Words(foreign & (foreign > 0)) * 8 & 63);
        Words bytes = (gathered(text, starts + 1, from_end + 1) ^ ('0' * EACH_BYTE)) & own;
        Words marks = Words(Bytes(bytes) == uint8_t(mark ^ '0'));
        Words mark_bit = marks & EACH_BYTE;
        Words is_marked = ~Words(marks == 0);
        whole_part[word] = ((mark_bit - 1) & is_marked) | has_mark;
        digits[word] = bytes & ~marks;
        faults |= Words(Bytes(digits[word]) > 9) | (mark_bit & whole_part[word]);
        mark_bits |= mark_bit;
        has_mark |= is_marked;
        divisor = is_marked ? Doubles{} + WORTH[WORDS - 1 - word] : divisor;
    }
    faults |= Words(lengths + Signed(has_mark) < 1);
    // A digit 1 in the mark's place is worth just the power of ten to divide by.
    divisor *= decimal_value(mark_bits | (~has_mark & uint64_t{1} << 56));

    // The whole part moves up by one byte, over the mark.
    Doubles upper = {};
    Doubles lower = {};
    Words carried = {};
    for (int word = 0; word < WORDS; word++) {
        Words moving = digits[word] & whole_part[word];
        upper = upper * 1e8 + lower;
        lower = decimal_value(carried | moving << 8 | (digits[word] ^ moving));
        carried = moving >> 56;
    }
    // Up to 15 digits are exact, as the divisor is, so their quotient is correctly rounded (Clinger 1990).
    Doubles values = WORDS < 3 ? (upper * 1e8 + lower) / divisor : long_quotient(upper, lower, divisor);
    return Doubles(Words(values) | (is_negative & TOP_BIT) | ~Words(faults == 0));
}

template <int WORDS>
DIMRED_IN_LANES void read_lanes(const char* text, const uint32_t* starts, size_t count, char mark, double* values) {
    constexpr double UNREAD = std::numeric_limits<double>::quiet_NaN();
    size_t field = 0;
    for (; field < count && starts[field] < 8 * WORDS; field++) values[field] = UNREAD;
    for (; field + LANES <= count; field += LANES) {
        Doubles read = plain_numbers<WORDS>(text, starts + field, mark);
        std::memcpy(values + field, &read, sizeof read);
    }
    for (; field < count; field++) values[field] = UNREAD;
}

// Fills `values` for `count` fields, with NaN for those that are left to `NumberReader`. That takes several times
// as long, so the fields are read at the length that nearly all of them need.
DIMRED_IN_LANES void read_plain_numbers(const Fields& fields, size_t first, size_t count, char mark, double* values) {
    const uint32_t* starts = fields.starts() + first;
    uint32_t over_one_word = 0;
    uint32_t over_two_words = 0;
    for (size_t field = 0; field < count; field++) {
        uint32_t length = starts[field + 1] - starts[field] - 1;
        over_one_word += length > 8;
        over_two_words += length > 16;
    }
    auto read = read_lanes<1>;
    if (over_one_word > count / 16) read = read_lanes<2>;
    if (over_two_words > count / 16) read = read_lanes<3>;
    read(fields.text.data(), starts, count, mark, values);
}

}  // namespace dimred
#endif

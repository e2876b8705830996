// One number, such as -12.5e3, to the nearest double.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <string>
#include <string_view>

#include "rounding.hpp"

namespace dimred {

constexpr uint64_t EACH_BYTE = 0x0101010101010101;

inline bool is_digit(char byte) { return byte >= '0' && byte <= '9'; }

class NumberReader {
  public:
    // Bytes may be loaded up to `limit`, and the one before it is no part of any number.
    NumberReader(char mark, const char* limit) : mark(mark), limit(limit) {}

    // Returns false for anything else, and for a number too large for a double.
    bool read(std::string_view written, double& value) const {
        const char* at = written.data();
        const char* end = at + written.size();
        bool is_negative = *at == '-';
        at += is_negative | (*at == '+');

        const char* first = at;
        uint64_t digits = 0;
        ptrdiff_t count = add_digits(at, digits);
        ptrdiff_t power = 0;
        if (at < end && *at == mark) {
            power = -add_digits(++at, digits);
            count -= power;
        }
        std::string_view mantissa(first, size_t(at - first));
        if (count == 0 || ((*at | 0x20) == 'e' && !add_exponent(++at, power))) return false;
        if (at != end) return false;

        bool fits = count <= MOST_DIGITS || significant_digits(mantissa) <= MOST_DIGITS;
        if (!fits || !nearest_double(digits, int(power), value)) {
            value = by_library(mantissa, power);
            if (!std::isfinite(value)) return false;
        }
        value = std::copysign(value, 0.5 - is_negative);
        return true;
    }

  private:
    static constexpr int MOST_DIGITS = 19;
    char mark;
    const char* limit;

    // Takes up to eight digits at a time, and returns how many there were.
    ptrdiff_t add_digits(const char*& at, uint64_t& digits) const {
        static constexpr uint64_t TENS[] = {1, 10, 100, 1000, 10000, 100000, 1000000, 10000000};
        const char* first = at;
        while (limit - at >= 8) {
            uint64_t word = eight_bytes(at) ^ ('0' * EACH_BYTE);
            uint64_t above_nine = ((word + 0x76 * EACH_BYTE) | word) & (0x80 * EACH_BYTE);
            if (above_nine) {
                int count = lowest_bit(above_nine) / 8;
                digits = digits * TENS[count] + eight_digits(word << (56 - 8 * count) << 8);
                at += count;
                return at - first;
            }
            digits = digits * 100000000 + eight_digits(word);
            at += 8;
        }
        for (; is_digit(*at); at++) digits = digits * 10 + uint64_t(*at - '0');
        return at - first;
    }

    // Each byte holds a digit. Neighbours are joined into pairs, those into fours, and those into the whole.
    static uint64_t eight_digits(uint64_t word) {
        word = (word * 10 + (word >> 8)) & 0x00ff00ff00ff00ff;
        word = (word * 100 + (word >> 16)) & 0x0000ffff0000ffff;
        return (word * 10000 + (word >> 32)) & 0xffffffff;
    }

    static bool add_exponent(const char*& at, ptrdiff_t& power) {
        bool is_negative = *at == '-';
        at += is_negative | (*at == '+');
        const char* first = at;
        ptrdiff_t exponent = 0;
        for (; is_digit(*at) && at - first < 5; at++) exponent = exponent * 10 + (*at - '0');
        power += is_negative ? -exponent : exponent;
        return at > first;
    }

    ptrdiff_t significant_digits(std::string_view mantissa) const {
        auto is_significant = [&](char byte) { return byte != '0' && byte != mark; };
        return std::count_if(std::find_if(mantissa.begin(), mantissa.end(), is_significant), mantissa.end(), is_digit);
    }

    // The number is rewritten without its mark, so that the locale cannot matter.
    static double by_library(std::string_view mantissa, ptrdiff_t power) {
        std::string plain;
        std::copy_if(mantissa.begin(), mantissa.end(), std::back_inserter(plain), is_digit);
        plain += "e" + std::to_string(power);
        return std::strtod(plain.c_str(), nullptr);
    }
};

}  // namespace dimred

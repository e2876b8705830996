// A double as the shortest text that reads back to it, spelled as Arrow spells it.
#pragma once

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstdlib>

namespace dimred {

// The longest is -0.0000012345678901234567.
constexpr size_t LONGEST_NUMBER = 25;

// Returns the end of what it wrote. The value is finite.
inline char* write_number(double value, char* out) {
    *out = '-';
    out += std::signbit(value);
    double size = std::fabs(value);
    char* limit = out + LONGEST_NUMBER - 1;
    bool is_plain = size == 0 || (size >= 1e-6 && size < 1e10);
    if (is_plain) return std::to_chars(out, limit, size, std::chars_format::fixed).ptr;

    char* end = std::to_chars(out, limit, size, std::chars_format::scientific).ptr;
    bool exponent_is_padded = end[-4] == 'e' && end[-2] == '0';
    if (exponent_is_padded) {
        end[-2] = end[-1];
        end--;
    }
    return end;
}

}  // namespace dimred

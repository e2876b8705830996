// The double nearest to a whole number times a power of ten.
#pragma once

#include <array>

#include "machine.hpp"

namespace dimred {

// Any 64-bit number times one of these powers is a normal double.
constexpr int LOWEST_POWER = -307;
constexpr int HIGHEST_POWER = 288;

// A power of ten is at least leading * 2^exponent, and below (leading + 1) * 2^exponent. The top bit is set.
struct Power {
    uint64_t leading;
    int exponent;
};

// A number with 1,280 bits after its binary point and as many before, which is used only to tabulate the powers.
class LongNumber {
  public:
    LongNumber() { limbs[POINT] = 1; }

    void times_ten() {
        uint64_t carry = 0;
        for (uint32_t& limb : limbs) {
            carry += uint64_t{limb} * 10;
            limb = uint32_t(carry);
            carry >>= 32;
        }
    }

    void divide_by_ten() {
        uint64_t rest = 0;
        for (auto limb = limbs.rbegin(); limb != limbs.rend(); ++limb) {
            rest = rest << 32 | *limb;
            *limb = uint32_t(rest / 10);
            rest %= 10;
        }
    }

    Power truncated() const {
        int top = 2 * POINT - 1;
        while (!limbs[top]) top--;
        int spare = 31 - highest_bit(limbs[top]);
        uint64_t upper = uint64_t{limbs[top]} << 32 | limbs[top - 1];
        return {upper << spare | uint64_t{limbs[top - 2]} << spare >> 32, 32 * (top - 1 - POINT) - spare};
    }

  private:
    static constexpr int POINT = 40;
    std::array<uint32_t, 2 * POINT> limbs{};
};

inline const auto POWERS = [] {
    std::array<Power, HIGHEST_POWER - LOWEST_POWER + 1> powers{};
    LongNumber rising;
    for (int power = 0; power <= HIGHEST_POWER; power++, rising.times_ten()) {
        powers[power - LOWEST_POWER] = rising.truncated();
    }
    LongNumber falling;
    for (int power = 0; power >= LOWEST_POWER; power--, falling.divide_by_ten()) {
        powers[power - LOWEST_POWER] = falling.truncated();
    }
    return powers;
}();

// Multiplies by the power's leading 64 bits (Lemire 2021). The top word of the product is then right or one too
// low, which decides the rounding unless it is that near to halfway. Returns false for those, about one in 700.
inline bool nearest_double(uint64_t digits, int power, double& value) {
    if (digits == 0) {
        value = 0;
        return true;
    }
    if (power < LOWEST_POWER || power > HIGHEST_POWER) return false;
    const Power& scale = POWERS[power - LOWEST_POWER];
    int raised = 63 - highest_bit(digits);
    uint64_t product = high_product(digits << raised, scale.leading);

    int dropped = 10 + int(product >> 63);
    uint64_t half = uint64_t{1} << (dropped - 1);
    uint64_t rest = product & (2 * half - 1);
    if (rest == half || rest == half - 1) return false;
    uint64_t significand = (product >> dropped) + (rest > half);
    // Adding the significand's leading bit raises the exponent by one, or by two if rounding has carried.
    uint64_t biased_exponent = uint64_t(scale.exponent + 64 + dropped - raised + 52 + 1023 - 1);
    uint64_t bits = (biased_exponent << 52) + significand;
    std::memcpy(&value, &bits, sizeof value);
    return true;
}

}  // namespace dimred

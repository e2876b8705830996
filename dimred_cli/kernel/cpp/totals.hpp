// What the sweep keeps of each column, whichever format the rows came from. `totals.py` reads these fields in order.
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>

namespace dimred {

constexpr double UNBOUNDED = std::numeric_limits<double>::infinity();
// Adding this and taking it away again rounds a smaller positive number to a whole one. Every larger double is whole.
constexpr double ROUNDER = 0x1p52;

// Missing values are counted, and otherwise passed over.
struct Totals {
    double low = UNBOUNDED;
    double high = -UNBOUNDED;
    double sum = 0;
    double missing = 0;
    // The number of values that are not whole.
    double fractions = 0;

    void add(double value) {
        double size = std::min(ROUNDER, std::fabs(value));
        low = std::min(low, value);
        high = std::max(high, value);
        sum += std::isnan(value) ? 0 : value;
        missing += std::isnan(value);
        fractions += size + ROUNDER - ROUNDER != size;
    }
};

}  // namespace dimred

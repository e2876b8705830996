// The work on several rows of one column at once, each in a 64-bit lane of a vector: parsing plain numbers such as
// -12.345, and keeping the column's totals.
//
// `vectors.hpp` includes this file once for each set of instructions, in a namespace that defines the vector types.
// `DIMRED_IN_LANES` marks a function as using those instructions.

template <class Vector>
DIMRED_IN_LANES Vector loaded(const void* at) {
    Vector vector;
    std::memcpy(&vector, at, sizeof vector);
    return vector;
}

// A whole number below 2^52 is the low bits of the double that is 2^52 larger.
DIMRED_IN_LANES Doubles as_doubles(Words whole) { return Doubles(whole | 0x4330000000000000) - 0x1p52; }

// Each byte holds a digit, with the first in the lowest byte.
DIMRED_IN_LANES Doubles decimal_value(Words digits) {
    Words fours = in_fours(digits);
    return as_doubles(times_ten_thousand(fours) + (fours >> 32));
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

// Reads fields of these lengths from the words that end with them. Any other text than a minus sign, digits and a mark
// gives NaN, and so does a longer one.
template <int WORDS>
DIMRED_IN_LANES Doubles plain_numbers(const Words (&words)[WORDS], Signed lengths, char mark) {
    constexpr double WORTH[] = {1, 1e8, 1e16};
    Words digits[WORDS];
    Words whole_part[WORDS];
    Words faults = {};
    Words minus_bytes = {};
    Words mark_bits = {};
    Words has_mark = {};
    Doubles divisor = Doubles{} + 1;
    for (int word = WORDS - 1; word >= 0; word--) {
        int64_t from_end = 8 * (WORDS - word);
        Signed foreign = from_end - lengths;
        Words own = Words(foreign < 8) << (Words(foreign & (foreign > 0)) * 8 & 63);
        Words first = own & ~(own << 8) & Words(foreign >= 0);
        Words bytes = (words[word] ^ ('0' * EACH_BYTE)) & own;
        Words minus = Words(Bytes(bytes) == uint8_t('-' ^ '0')) & first;
        Words marks = Words(Bytes(bytes) == uint8_t(mark ^ '0'));
        Words mark_bit = marks & EACH_BYTE;
        Words is_marked = ~Words(marks == 0);
        whole_part[word] = ((mark_bit - 1) & is_marked) | has_mark;
        digits[word] = bytes & ~(marks | minus);
        faults |= Words(Bytes(digits[word]) > 9) | (mark_bit & whole_part[word]);
        minus_bytes |= minus;
        mark_bits |= mark_bit;
        has_mark |= is_marked;
        divisor = is_marked ? Doubles{} + WORTH[WORDS - 1 - word] : divisor;
    }
    Signed is_negative = minus_bytes != 0;
    faults |= Words(lengths + is_negative + Signed(has_mark) < 1);
    // Ten to the 22nd is the last power that a double holds exactly.
    faults |= Words((WORDS < 3 ? lengths : lengths + is_negative) > std::min(8 * WORDS, 23));
    // A digit 1 in the mark's place is worth just the power of ten to divide by.
    Doubles power = decimal_value(mark_bits | (~has_mark & uint64_t{1} << 56));
    divisor = WORDS == 1 ? power : divisor * power;

    // The whole part moves up by one byte, over the mark.
    Doubles upper = {};
    Doubles lower = {};
    Words carried = {};
    for (int word = 0; word < WORDS; word++) {
        Words moving = digits[word] & whole_part[word];
        upper = word < 2 ? lower : upper * 1e8 + lower;
        lower = decimal_value(carried | moving << 8 | (digits[word] ^ moving));
        carried = moving >> 56;
    }
    // Up to 15 digits are exact, as the divisor is, so their quotient is correctly rounded (Clinger 1990).
    Doubles values = WORDS == 1   ? lower / divisor
                     : WORDS == 2 ? (upper * 1e8 + lower) / divisor
                                  : long_quotient(upper, lower, divisor);
    return Doubles(Words(values) | (Words(is_negative) & TOP_BIT) | ~Words(faults == 0));
}

// Copying all the fields' words first lets the processor work on several vectors at a time.
template <int WORDS>
DIMRED_IN_LANES bool read_lanes(const Band& band, const int64_t* lengths, char mark, double* values) {
    uint64_t words[WORDS][Band::MAX_ROWS];
    for (size_t row = 0; row < band.rows; row++) {
        const char* end = band.text + band.starts[row * band.stride + 1] - 1;
        for (int word = 0; word < WORDS; word++) words[word][row] = eight_bytes(end - 8 * (WORDS - word));
    }
    Signed unread = {};
    for (size_t top = 0; top < band.rows; top += LANES) {
        // The last vector overlaps the one before it.
        size_t row = std::min(top, band.rows - LANES);
        Words own[WORDS];
        for (int word = 0; word < WORDS; word++) own[word] = loaded<Words>(words[word] + row);
        Doubles read = plain_numbers<WORDS>(own, loaded<Signed>(lengths + row), mark);
        std::memcpy(values + row, &read, sizeof read);
        unread |= read != read;
    }
    int64_t any_unread = 0;
    for (size_t lane = 0; lane < LANES; lane++) any_unread |= unread[lane];
    return !any_unread;
}

// Fills `values` from the band, and returns whether all its fields were plain numbers. The others get NaN, and are left
// to `NumberReader`. That takes several times as long, so the fields are read at the length that nearly all need.
DIMRED_IN_LANES bool read_plain_numbers(Vectors, const Band& band, char mark, double* values) {
    if (band.rows < LANES) return read_plain_numbers(Scalar(), band, mark, values);
    int64_t lengths[Band::MAX_ROWS];
    for (size_t row = 0; row < band.rows; row++) {
        lengths[row] = band.starts[row * band.stride + 1] - band.starts[row * band.stride] - 1;
    }
    size_t over_one_word = 0;
    size_t over_two_words = 0;
    for (size_t row = 0; row < band.rows; row++) {
        over_one_word += lengths[row] > 8;
        over_two_words += lengths[row] > 16;
    }
    if (over_two_words > band.rows / 16) return read_lanes<3>(band, lengths, mark, values);
    if (over_one_word > band.rows / 16) return read_lanes<2>(band, lengths, mark, values);
    return read_lanes<1>(band, lengths, mark, values);
}

// Does what `Totals::add` does, with each lane keeping totals of its own until the end. A true comparison is -1.
DIMRED_IN_LANES void add_to_totals(Vectors, const double* values, size_t count, Totals& totals) {
    const Doubles rounder = Doubles{} + ROUNDER;
    Doubles low = Doubles{} + UNBOUNDED;
    Doubles high = -low;
    Doubles sum = {};
    Signed missing = {};
    Signed fractions = {};
    size_t at = 0;
    for (; at + LANES <= count; at += LANES) {
        Doubles value = loaded<Doubles>(values + at);
        Doubles size = Doubles(Words(value) & ~TOP_BIT);
        size = size < rounder ? size : rounder;
        low = value < low ? value : low;
        high = value > high ? value : high;
        sum += value == value ? value : Doubles{};
        missing -= value != value;
        fractions -= size + rounder - rounder != size;
    }
    for (size_t lane = 0; lane < LANES; lane++) {
        totals.low = std::min(totals.low, double(low[lane]));
        totals.high = std::max(totals.high, double(high[lane]));
        totals.sum += sum[lane];
        totals.missing += double(missing[lane]);
        totals.fractions += double(fractions[lane]);
    }
    add_to_totals(Scalar(), values + at, count - at, totals);
}

// Finding where each field of delimited text ends, 64 bytes at a time (Langdale and Lemire 2019).
#pragma once

#include <algorithm>
#include <memory>
#include <string_view>

#include "machine.hpp"

namespace dimred {

// Follows quotes from one window to the next.
class Quoting {
  public:
    // A quote has been seen that neither encloses a whole field nor is doubled inside one.
    bool is_stray = false;

    bool is_open() const { return open != 0; }

    // Returns which bytes are inside quotes. `edges` are the delimiters and the line ends.
    uint64_t inside(uint64_t quotes, uint64_t edges) {
        uint64_t within = open;
        if (quotes | just_closed) {
            within ^= running_parity(quotes);
            uint64_t opening = quotes & within;
            uint64_t closing = quotes & ~within;
            uint64_t after_closing = closing << 1 | just_closed;
            uint64_t after_edge = edges << 1 | just_edge;
            is_stray |= (opening & ~(after_edge | after_closing)) || (after_closing & ~(edges | quotes));
            just_closed = closing >> 63;
            open = 0 - (within >> 63);
        }
        just_edge = edges >> 63;
        return within;
    }

  private:
    // These describe the last byte of the window before. The first is all ones or all zeros.
    uint64_t open = 0;
    uint64_t just_closed = 0;
    uint64_t just_edge = 1;

    static uint64_t running_parity(uint64_t bits) {
        for (int shift = 1; shift < 64; shift *= 2) bits ^= bits << shift;
        return bits;
    }
};

class Fields {
  public:
    const std::string_view text;
    const size_t width;
    size_t rows = 0;
    bool is_ascii = true;
    bool has_quoted_line_break = false;

    // The text ends with a line feed, and is shorter than 2 GB.
    Fields(std::string_view text, size_t width) : text(text), width(width) {}

    // Returns false for a row of another width, a stray or unclosed quote, or a carriage return by itself.
    bool find(char delimiter) {
        reserve(text.size() / 6);
        size_t whole = text.size() - text.size() % Window::SIZE;
        char tail[Window::SIZE] = {};
        text.copy(tail, Window::SIZE, whole);
        Quoting quoting;
        uint64_t outside_ascii = 0;
        uint64_t just_returned = 0;
        size_t found = 0;
        for (size_t offset = 0; offset < text.size(); offset += Window::SIZE) {
            Window window(offset < whole ? text.data() + offset : tail);
            uint64_t delimiters = window.equal_to(delimiter);
            uint64_t feeds = window.equal_to('\n');
            uint64_t returns = window.equal_to('\r');
            outside_ascii |= window.outside_ascii();
            if ((returns << 1 | just_returned) & ~feeds) return false;
            just_returned = returns >> 63;

            uint64_t quoted = quoting.inside(window.equal_to('"'), delimiters | feeds | returns);
            if (feeds & quoted) has_quoted_line_break = true;
            uint64_t ends = (delimiters | feeds) & ~quoted;
            if (!count_rows(feeds & ~quoted, ends, found)) return false;
            found += record(ends, offset, found);
        }
        is_ascii = !outside_ascii;
        return !quoting.is_stray && !quoting.is_open() && found == rows * width;
    }

    // Field i, counted along the rows, runs from starts()[i] to the byte before starts()[i + 1].
    const uint32_t* starts() const { return offsets.get(); }

    // Without its line end, but with any quotes.
    std::string_view at(size_t field) const {
        std::string_view written = span(field, field + 1);
        if (!written.empty() && written.back() == '\r') written.remove_suffix(1);
        return written;
    }

    std::string_view row(size_t row) const { return span(row * width, (row + 1) * width); }

  private:
    std::unique_ptr<uint32_t[]> offsets;
    size_t capacity = 0;

    std::string_view span(size_t first, size_t stop) const {
        return {text.data() + offsets[first], offsets[stop] - offsets[first] - 1};
    }

    // There is always room for one more window's fields.
    void reserve(size_t fields, size_t kept = 0) {
        std::unique_ptr<uint32_t[]> larger(new uint32_t[fields + 2 * Window::SIZE]);
        larger[0] = 0;
        if (kept) std::copy_n(offsets.get(), kept + 1, larger.get());
        offsets = std::move(larger);
        capacity = fields;
    }

    bool count_rows(uint64_t feeds, uint64_t ends, size_t found) {
        for (; feeds; feeds &= feeds - 1) {
            uint64_t up_to_feed = feeds ^ (feeds - 1);
            if (found + count_bits(ends & up_to_feed) != ++rows * width) return false;
        }
        return true;
    }

    // Writing some entries too many is quicker than a loop whose length the processor cannot foresee.
    int record(uint64_t ends, size_t offset, size_t found) {
        constexpr int AT_ONCE = 10;
        if (found > capacity) reserve(2 * found, found);
        int count = count_bits(ends);
        uint32_t* next = offsets.get() + found + 1;
        do {
            for (int each = 0; each < AT_ONCE; each++) {
                *next++ = uint32_t(offset + 1 + lowest_bit(ends | TOP_BIT));
                ends &= ends - 1;
            }
        } while (ends);
        return count;
    }
};

}  // namespace dimred

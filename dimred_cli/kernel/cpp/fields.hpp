// Finding where each field of delimited text ends, 64 bytes at a time (Langdale and Lemire 2019).
#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "machine.hpp"

namespace dimred {

// Follows quotes from one window to the next.
class Quoting {
  public:
    // A quote has been seen that neither encloses a whole field nor is doubled inside one.
    bool is_stray = false;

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

// The fields of one block of text. Its memory serves one block after another.
class Fields {
  public:
    const size_t width;
    std::string_view text;
    // The number of whole rows. A row whose quotes are still open at the end of the text is left out.
    size_t rows = 0;
    bool has_quoted_line_break = false;
    // The stretches of all the blocks that are not ASCII. They are valid UTF-8 just if the blocks are.
    std::string non_ascii;

    explicit Fields(size_t width) : width(width) {}

    // The block ends with a line feed, and `Window::SIZE` bytes after it may be loaded. Returns false for a row of
    // another width, a stray quote, or a carriage return by itself.
    template <class AnyWindow>
    bool find(std::string_view block, char delimiter) {
        text = block;
        has_quoted_line_break = false;
        Quoting quoting;
        uint64_t outside_ascii = 0;
        uint64_t just_returned = 0;
        size_t found = 0;
        size_t lines = 0;
        for (size_t offset = 0; offset < block.size(); offset += Window::SIZE) {
            AnyWindow window(block.data() + offset);
            size_t size = std::min(block.size() - offset, Window::SIZE);
            uint64_t own = ~uint64_t{0} >> (Window::SIZE - size);
            uint64_t delimiters = window.equal_to(delimiter) & own;
            uint64_t feeds = window.equal_to('\n') & own;
            uint64_t returns = window.equal_to('\r') & own;
            if ((returns << 1 | just_returned) & ~feeds) return false;
            just_returned = returns >> 63;
            // A character that the last window cut short is followed by the bytes that follow it in the text.
            bool was_cut = outside_ascii & TOP_BIT;
            outside_ascii = window.outside_ascii() & own;
            if (outside_ascii || was_cut) non_ascii += block.substr(offset, size);

            uint64_t quoted = quoting.inside(window.equal_to('"') & own, delimiters | feeds | returns);
            if (feeds & quoted) has_quoted_line_break = true;
            uint64_t ends = (delimiters | feeds) & ~quoted;
            for (feeds &= ~quoted; feeds; feeds &= feeds - 1) {
                uint64_t up_to_feed = feeds ^ (feeds - 1);
                if (found + count_bits(ends & up_to_feed) != ++lines * width) return false;
            }
            if (found + 2 * Window::SIZE > offsets.size()) offsets.resize(2 * (found + Window::SIZE));
            AnyWindow::write_positions(ends, uint32_t(offset + 1), &offsets[found + 1]);
            found += count_bits(ends);
        }
        rows = lines;
        return !quoting.is_stray;
    }

    // Field i, counted along the rows, runs from starts()[i] to the byte before starts()[i + 1].
    const uint32_t* starts() const { return offsets.data(); }

    // The number of bytes in the whole rows.
    size_t size() const { return offsets[rows * width]; }

    // Without its line end, but with any quotes.
    std::string_view at(size_t field) const {
        std::string_view written = span(field, field + 1);
        if (!written.empty() && written.back() == '\r') written.remove_suffix(1);
        return written;
    }

    std::string_view row(size_t row) const { return span(row * width, (row + 1) * width); }

  private:
    std::vector<uint32_t> offsets{0};

    std::string_view span(size_t first, size_t stop) const {
        return {text.data() + offsets[first], offsets[stop] - offsets[first] - 1};
    }
};

}  // namespace dimred

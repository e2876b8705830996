// The sweep over a chunk of delimited text, which gives a matrix of doubles, its totals and columns of text.
//
// The text is read a block at a time into one buffer, and each block is parsed and totalled while it is in the cache.
// Whatever is irregular is declined.
#pragma once

#include <functional>
#include <vector>

#include "fields.hpp"
#include "vectors.hpp"

namespace dimred {

struct Format {
    char delimiter;
    // The decimal mark. A quote serves for none, since no field has just one.
    char mark;
    size_t width;
    // The fields from this one on are left by trailing delimiters, and must be empty.
    size_t named;
    // A row that has a line break in quotes, and this many delimiters, may be two rows joined by stray quotes.
    size_t suspicious_delimiters;
    // The spellings of a missing number, in lower case.
    std::vector<std::string> missing;
    // The positions of the fields to read as numbers, and as text.
    std::vector<size_t> numbers;
    std::vector<size_t> texts;
};

// Strings end to end, as Arrow keeps them.
struct Strings {
    std::vector<int32_t> offsets{0};
    std::string data;

    void finish_one() { offsets.push_back(int32_t(data.size())); }
};

class Table {
  public:
    // Fills a buffer with the next bytes of the text, and returns how many there were.
    using Read = std::function<size_t(char*, size_t)>;
    // Returns a matrix with room for this many rows. The matrix before it stays valid until the next call.
    using Allocate = std::function<double*(size_t)>;

    Fields fields;
    size_t rows = 0;
    // The matrix is column-major, with room for `capacity` rows.
    double* matrix = nullptr;
    size_t capacity = 0;
    std::vector<Totals> totals;
    std::vector<Strings> texts;

    Table(const Format& format, Instructions instructions)
        : fields(format.width), totals(format.numbers.size()), texts(format.texts.size()), format(format),
          instructions(instructions) {}

    // Returns whether the `size` bytes are whole rows that mean just what they say.
    bool sweep(Read read, size_t size, size_t block_size, Allocate allocate) {
        if (size >= size_t{1} << 31) return false;
        std::vector<char> buffer;
        size_t held = 0;
        for (size_t unread = size; unread;) {
            // What is left of the last block is part of a row. Even a very long one takes few blocks to finish.
            size_t wanted = std::min(unread, std::max(block_size, held));
            buffer.resize(std::max(buffer.size(), MARGIN + held + wanted + 1 + MARGIN));
            char* block = buffer.data() + MARGIN;
            if (read(block + held, wanted) != wanted) return false;
            held += wanted;
            unread -= wanted;
            if (!unread && block[held - 1] != '\n') block[held++] = '\n';

            if (!split({block, std::string_view(block, held).rfind('\n') + 1})) return false;
            if (!fields.rows) continue;
            held -= fields.size();
            make_room(held + unread, allocate);
            if (!with_vectors(instructions, [&](auto vectors) { return read_numbers(vectors); })) return false;
            read_texts();
            rows += fields.rows;
            std::memmove(block, block + fields.size(), held);
        }
        return rows && !held;
    }

  private:
    // Vectors may be loaded from this many bytes on either side of a block.
    static constexpr size_t MARGIN = Window::SIZE;
    const Format& format;
    Instructions instructions;

    bool split(std::string_view block) {
        auto find = [&](auto vectors) {
            return fields.find<typename decltype(vectors)::Window>(block, format.delimiter);
        };
        if (!with_vectors(instructions, find)) return false;
        for (size_t row = 0; row < fields.rows; row++) {
            if (is_blank(row) || has_spare_value(row) || may_be_two_rows(row)) return false;
        }
        return true;
    }

    // If the block's rows do not fit, the matrix grows by enough for the `remaining` bytes too, were their rows a
    // little shorter. Pages that no row reaches cost no memory.
    void make_room(size_t remaining, const Allocate& allocate) {
        if (rows + fields.rows <= capacity) return;
        size_t larger = rows + fields.rows + size_t(1.05 * remaining * fields.rows / fields.size());
        double* moved = allocate(larger);
        for (size_t column = 0; column < format.numbers.size(); column++) {
            std::copy_n(matrix + column * capacity, rows, moved + column * larger);
        }
        matrix = moved;
        capacity = larger;
    }

    // Returns false if a field is neither a number nor a missing value.
    template <class Vectors>
    bool read_numbers(Vectors vectors) {
        const NumberReader reader(format.mark, fields.text.data() + fields.text.size());
        const size_t width = format.width;
        for (size_t top = 0; top < fields.rows; top += Band::MAX_ROWS) {
            size_t height = std::min(Band::MAX_ROWS, fields.rows - top);
            for (size_t column = 0; column < format.numbers.size(); column++) {
                size_t first = top * width + format.numbers[column];
                double* values = matrix + column * capacity + rows + top;
                Band band{fields.text.data(), fields.starts() + first, width, height};
                bool are_plain = read_plain_numbers(vectors, band, format.mark, values);
                for (size_t row = 0; !are_plain && row < height; row++) {
                    if (std::isnan(values[row]) && !read_cell(reader, first + row * width, values[row])) return false;
                }
                add_to_totals(vectors, values, height, totals[column]);
            }
        }
        return true;
    }

    void read_texts() {
        for (size_t column = 0; column < texts.size(); column++) {
            for (size_t row = 0; row < fields.rows; row++) {
                std::string_view rest = unquoted(fields.at(row * format.width + format.texts[column]));
                for (size_t quote; (quote = rest.find('"')) != rest.npos; rest.remove_prefix(quote + 2)) {
                    texts[column].data += rest.substr(0, quote + 1);
                }
                texts[column].data += rest;
                texts[column].finish_one();
            }
        }
    }

    bool is_blank(size_t row) const {
        const char blanks[] = {' ', '\t', '"', '\r', format.delimiter};
        return fields.row(row).find_first_not_of(blanks, 0, sizeof blanks) == std::string_view::npos;
    }

    bool has_spare_value(size_t row) const {
        for (size_t column = format.named; column < format.width; column++) {
            if (!fields.at(row * format.width + column).empty()) return true;
        }
        return false;
    }

    bool may_be_two_rows(size_t row) const {
        std::string_view text = fields.row(row);
        if (!fields.has_quoted_line_break || text.find('\n') == text.npos) return false;
        return size_t(std::count(text.begin(), text.end(), format.delimiter)) >= format.suspicious_delimiters;
    }

    bool read_cell(const NumberReader& reader, size_t field, double& value) const {
        std::string_view written = unquoted(fields.at(field));
        if (reader.read(written, value)) return true;
        while (!written.empty() && written.front() == ' ') written.remove_prefix(1);
        while (!written.empty() && written.back() == ' ') written.remove_suffix(1);
        value = NOT_A_NUMBER;
        return is_missing(written) || reader.read(written, value);
    }

    bool is_missing(std::string_view written) const {
        auto same = [](char byte, char lower) { return (byte >= 'A' && byte <= 'Z' ? byte | 0x20 : byte) == lower; };
        return std::any_of(format.missing.begin(), format.missing.end(), [&](const std::string& spelling) {
            return std::equal(written.begin(), written.end(), spelling.begin(), spelling.end(), same);
        });
    }

    static std::string_view unquoted(std::string_view written) {
        bool is_quoted = !written.empty() && written.front() == '"';
        return is_quoted ? written.substr(1, written.size() - 2) : written;
    }
};

}  // namespace dimred

// A chunk of delimited text to a matrix of doubles and columns of text. Whatever is irregular is declined.
#pragma once

#include <limits>
#include <vector>

#include "fields.hpp"
#include "lanes.hpp"
#include "numbers.hpp"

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
};

// Strings end to end, as Arrow keeps them.
struct Strings {
    std::vector<int32_t> offsets{0};
    std::string data;

    void finish_one() { offsets.push_back(int32_t(data.size())); }
};

class Table {
  public:
    Fields fields;

    Table(std::string_view text, const Format& format, bool use_avx2)
        : fields(text, format.width), format(format), use_avx2(use_avx2) {}

    // Returns whether the text is whole rows that mean just what they say. It comes before the other calls.
    bool split() {
        std::string_view text = fields.text;
        if (text.empty() || text.back() != '\n' || text.size() >= size_t{1} << 31) return false;
        if (!at_best([&] { return fields.find(format.delimiter); })) return false;
        for (size_t row = 0; row < fields.rows; row++) {
            if (is_blank(row) || has_spare_value(row) || may_be_two_rows(row)) return false;
        }
        return true;
    }

    // Fills a column-major matrix. Returns false if a field is neither a number nor a missing value.
    bool read_numbers(const std::vector<size_t>& columns, double* matrix) const {
        return at_best([&] { return read_bands(columns, matrix); });
    }

    Strings read_texts(size_t column) const {
        Strings texts;
        texts.offsets.reserve(fields.rows + 1);
        for (size_t row = 0; row < fields.rows; row++) {
            std::string_view rest = unquoted(fields.at(row * format.width + column));
            for (size_t quote; (quote = rest.find('"')) != rest.npos; rest.remove_prefix(quote + 2)) {
                texts.data += rest.substr(0, quote + 1);
            }
            texts.data += rest;
            texts.finish_one();
        }
        return texts;
    }

  private:
    static constexpr double NOT_A_NUMBER = std::numeric_limits<double>::quiet_NaN();
    // A band of rows stays in the nearest cache, and fills at least a cache line in each column of the matrix.
    static constexpr size_t BAND_CELLS = 3200;
    static constexpr size_t FEWEST_BAND_ROWS = 8;
    const Format& format;
    bool use_avx2;

    // The work is compiled twice, since the baseline of x86-64 lacks the instructions that count and clear bits.
#if defined(DIMRED_AVX2)
    template <class Work>
    DIMRED_AVX2 static bool with_avx2(Work work) { return work(); }
    template <class Work>
    bool at_best(Work work) const { return use_avx2 ? with_avx2(work) : work(); }
    bool has_lanes() const { return use_avx2; }
#else
    template <class Work>
    bool at_best(Work work) const { return work(); }
    bool has_lanes() const { return true; }
#endif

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

    bool read_bands(const std::vector<size_t>& columns, double* matrix) const {
        const size_t rows = fields.rows;
        const size_t width = format.width;
        const NumberReader reader(format.mark, fields.text.data() + fields.text.size());
        const size_t band_rows = std::min(rows, std::max(FEWEST_BAND_ROWS, BAND_CELLS / width));
        std::vector<double> band(band_rows * width, NOT_A_NUMBER);
        for (size_t top = 0; top < rows; top += band_rows) {
            size_t height = std::min(band_rows, rows - top);
#if defined(DIMRED_LANES)
            // Lanes read every field, which does not pay if few are requested.
            if (has_lanes() && columns.size() > width / 8) {
                read_plain_numbers(fields, top * width, height * width, format.mark, band.data());
            }
#endif
            double* cells = matrix + top;
            for (size_t column : columns) {
                for (size_t row = 0; row < height; row++) {
                    double value = band[row * width + column];
                    if (std::isnan(value) && !read_cell(reader, (top + row) * width + column, value)) return false;
                    cells[row] = value;
                }
                cells += rows;
            }
        }
        return true;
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

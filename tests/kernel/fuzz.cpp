// Feeds the kernel random tables, whole and damaged, and compares it with a plain reader that uses strtod.
// Usage: fuzz SECONDS [SEED]. `make fuzz` builds it with AddressSanitizer and UBSan.
#include <chrono>
#include <cstdio>
#include <optional>
#include <random>
#include <utility>

#include "table.hpp"
#include "writing.hpp"

using Row = std::vector<std::string>;
using std::string;

std::mt19937_64 engine;

size_t below(size_t bound) { return engine() % bound; }
bool one_in(size_t times) { return below(times) == 0; }
char any_of(const string& bytes) { return bytes[below(bytes.size())]; }

double any_double() {
    uint64_t bits = engine();
    double value;
    std::memcpy(&value, &bits, sizeof value);
    return std::isfinite(value) ? value : 0;
}

string printed(const char* format, int digits, long double value) {
    char text[900];
    std::snprintf(text, sizeof text, format, digits, value);
    return text;
}

string digits(size_t most) {
    string text;
    for (size_t count = below(most + 1); count; count--) text += one_in(4) ? any_of("09") : any_of("0123456789");
    return text;
}

constexpr size_t KINDS = 8;

string number(size_t kind) {
    string sign = one_in(3) ? string(1, any_of("--+")) : "";
    double value = std::fabs(any_double()) / 2;
    switch (kind) {
        case 0: return sign + "1" + digits(3) + (one_in(4) ? "" : "." + digits(4));
        case 1: return sign + digits(12) + "." + digits(22) + "1";
        case 2: return sign + printed("%.*Le", int(below(20)), value);
        // Halfway between two doubles, and cut short, is where rounding goes wrong.
        case 3: return printed("%.*Le", 15 + int(below(12)), ((long double)value + std::nextafter(value, 1e308)) / 2);
        case 4: return std::to_string((engine() >> below(12) | 1) << below(3));
        case 5: return sign + digits(9) + "." + digits(8) + "3";
        case 6: return printed("%.*Lf", int(below(22)), std::ldexp((long double)(engine() >> 10 | 1), -int(below(60))));
        default: return sign + "7" + digits(5) + any_of("eE") + any_of("+-0") + std::to_string(below(300));
    }
}

string quoted(const string& text) {
    string inside;
    for (char byte : text) inside += byte == '"' ? "\"\"" : string(1, byte);
    return '"' + inside + '"';
}

string field(bool is_text, size_t kind, const dimred::Format& format) {
    string text;
    if (is_text) {
        for (size_t count = below(9) * below(9); count; count--) {
            text += one_in(30) ? "\xea\xb0\x80" : string(1, any_of("abcdefg 1,;\"\n"));
        }
    } else if (one_in(12)) {
        text = one_in(2) ? "" : "nA";
    } else {
        text = number(one_in(10) ? below(KINDS) : kind);
        std::replace(text.begin(), text.end(), '.', format.mark);
        if (one_in(50)) text = " " + text + " ";
    }
    bool must_quote = text.find_first_of(string("\"\n") + format.delimiter) != string::npos;
    return must_quote || one_in(40) ? quoted(text) : text;
}

// Strict RFC 4180, a byte at a time.
std::optional<std::vector<Row>> plain_rows(const string& text, char delimiter) {
    std::vector<Row> rows;
    const string ends{delimiter, '\r', '\n', '"'};
    Row row;
    for (size_t at = 0; at < text.size();) {
        string cell;
        if (text[at] == '"') {
            for (at++; text[at] != '"' || text[++at] == '"'; at++) {
                if (at >= text.size()) return {};
                cell += text[at];
            }
        } else {
            for (; at < text.size() && ends.find(text[at]) == ends.npos; at++) cell += text[at];
        }
        row.push_back(cell);
        if (text[at] == '\r' && text[at + 1] == '\n') at++;
        if (text[at] == '\n') {
            rows.push_back(row);
            row.clear();
        } else if (text[at] != delimiter) {
            return {};
        }
        at++;
    }
    return rows;
}

std::optional<double> plain_number(string cell, char mark) {
    cell.erase(0, cell.find_first_not_of(' '));
    cell.erase(cell.find_last_not_of(' ') + 1);
    if (cell.empty() || (cell.size() == 2 && (cell[0] | 0x20) == 'n' && (cell[1] | 0x20) == 'a')) return NAN;
    if (cell.find_first_not_of(string("0123456789+-eE") + mark) != string::npos) return {};
    std::replace(cell.begin(), cell.end(), mark, '.');
    char* end;
    double value = std::strtod(cell.c_str(), &end);
    if (*end || !std::isfinite(value)) return {};
    return value;
}

void require(bool holds, const char* what, const string& text) {
    if (holds) return;
    std::printf("%s:\n%s\n", what, text.c_str());
    std::exit(1);
}

// A simpler test than UTF-8's, by which every character outside ASCII has three bytes.
bool is_whole_characters(const string& text) {
    size_t owed = 0;
    for (unsigned char byte : text) {
        if ((owed > 0) != ((byte & 0xc0) == 0x80)) return false;
        owed = owed ? owed - 1 : byte >= 0xc0 ? 2 : 0;
    }
    return !owed;
}

// Returns whether the kernel accepted the text.
bool check(string text, const dimred::Format& format, dimred::Instructions instructions) {
    size_t position = 0;
    auto read = [&](char* block, size_t size) { return text.copy(block, size, (position += size) - size); };
    // Matrices of just the size that was asked for let the sanitiser see any write past their ends.
    std::vector<double> matrix, outgrown;
    auto allocate = [&](size_t rows) {
        outgrown = std::exchange(matrix, std::vector<double>(rows * format.numbers.size()));
        return matrix.data();
    };
    dimred::Table table(format, instructions);
    if (!table.sweep(read, text.size(), one_in(2) ? text.size() : 1 + below(3000), allocate)) return false;

    if (text.back() != '\n') text += '\n';
    auto rows = plain_rows(text, format.delimiter);
    require(rows && rows->size() == table.rows, "Other rows", text);
    require(is_whole_characters(text) == is_whole_characters(table.fields.non_ascii), "Other characters", text);
    for (const Row& row : *rows) require(row.size() == format.width, "Another width", text);
    for (size_t column = 0; column < format.width; column++) {
        const dimred::Strings& texts = table.texts[column];
        for (size_t row = 0; row < table.rows; row++) {
            string cell = texts.data.substr(texts.offsets[row], texts.offsets[row + 1] - texts.offsets[row]);
            require(cell == (*rows)[row][column], "Other text", text);
        }
    }
    for (size_t column = 0; column < format.numbers.size(); column++) {
        double low = INFINITY, high = -INFINITY, sum = 0, size = 0, missing = 0, fractions = 0;
        for (size_t row = 0; row < table.rows; row++) {
            const string& cell = (*rows)[row][format.numbers[column]];
            double value = matrix[column * table.capacity + row];
            auto expected = plain_number(cell, format.mark);
            require(expected && std::memcmp(&*expected, &value, sizeof value) == 0, "Another number", cell);
            missing += std::isnan(value);
            if (std::isnan(value)) continue;
            low = std::min(low, value);
            high = std::max(high, value);
            sum += value;
            size += std::fabs(value);
            fractions += value != std::floor(value);
        }
        const dimred::Totals& totals = table.totals[column];
        require(totals.low == low && totals.high == high, "Other extremes", text);
        require(totals.missing == missing && totals.fractions == fractions, "Other counts", text);
        require(std::isinf(size) || std::fabs(totals.sum - sum) <= 1e-12 * size, "Another sum", text);
    }
    return true;
}

bool check_a_table() {
    dimred::Format format{any_of(",;\t|"), any_of("..,"), 2 + below(12), 0, SIZE_MAX, {"", "na"}, {}, {}};
    format.named = format.width;
    std::vector<size_t>& numbers = format.numbers;
    for (size_t column = 0; column < format.width; column++) {
        format.texts.push_back(column);
        if (column && !one_in(5)) numbers.push_back(column);
    }
    size_t kind = below(KINDS);
    string line_end = one_in(2) ? "\n" : "\r\n";
    string text;
    for (size_t rows = 1 + below(one_in(20) ? 600 : 60); rows; rows--) {
        text += "r";
        for (size_t column = 1; column < format.width; column++) {
            text += format.delimiter + field(!std::count(numbers.begin(), numbers.end(), column), kind, format);
        }
        text += line_end;
    }
    bool is_damaged = one_in(2);
    for (size_t faults = is_damaged ? 1 + below(3) : 0; faults; faults--) {
        char byte = one_in(4) ? char(engine()) : any_of("\"\r\n,;.-+e 0");
        text.replace(below(text.size()), below(2), one_in(4) ? "" : string(1, byte));
    }
    bool accepted = check(text, format, dimred::BASELINE);
    for (auto instructions : {dimred::AVX2, dimred::AVX512}) {
        if (instructions > dimred::best_instructions()) break;
        require(accepted == check(text, format, instructions), "The instruction sets or the blocks differ", text);
    }
    require(accepted || is_damaged, "A sound table was declined", text);
    return accepted;
}

void check_writing() {
    double value = one_in(2) ? any_double() : std::ldexp(double(engine() >> 11), -int(below(90)));
    std::vector<char> exact(dimred::LONGEST_NUMBER);
    string text(exact.data(), dimred::write_number(value, exact.data()));
    require(std::strtod(text.c_str(), nullptr) == value, "A number did not read back", text);
}

int main(int count, char** arguments) {
    uint64_t seed = count > 2 ? std::stoull(arguments[2]) : std::random_device()();
    std::printf("Seed %llu, up to %s.\n", (unsigned long long)seed, dimred::name_of(dimred::best_instructions()));
    engine.seed(seed);
    auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(count > 1 ? std::stoi(arguments[1]) : 10);
    size_t tables = 0;
    size_t accepted = 0;
    for (; std::chrono::steady_clock::now() < deadline; tables++) {
        accepted += check_a_table();
        for (int each = 0; each < 50; each++) check_writing();
    }
    std::printf("%zu tables, of which %zu were accepted and read rightly.\n", tables, accepted);
}

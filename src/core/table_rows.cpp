#include "core/table_rows.hpp"

#include <algorithm>
#include <utility>

#include "core/json.hpp"

namespace ddlrepl::core {
namespace {

constexpr auto kIsEscaped = [] {
  std::array<bool, 256> is_escaped{};
  for (unsigned char letter : {'\\', '\t', '\n', '\r'}) is_escaped[letter] = true;
  return is_escaped;
}();

[[noreturn]] void refuse_row() { throw Malformed("a row does not fit its columns"); }

// Reads the value at `next`, writes it back without its escapes, and leaves `next` at the character that ends it.
// Returns where the written value ends, or null for a null.
char* unescape(char*& next) {
  if (next[0] == '\\' && next[1] == 'N') {
    next += 2;
    return nullptr;
  }
  char* end = next;
  for (; *next != '\t' && *next != '\n'; next++) {
    if (*next != '\\') {
      *end++ = *next;
      continue;
    }
    const char letter = *++next;
    if (letter != 't' && letter != 'n' && letter != 'r' && letter != '\\') refuse_row();
    *end++ = letter == 't' ? '\t' : letter == 'n' ? '\n' : letter == 'r' ? '\r' : '\\';
  }
  return end;
}

}  // namespace

void append_copy_value(std::string& text, std::optional<std::string_view> value) {
  if (!value) return void(text += "\\N");
  const char* plain = value->data();
  const char* const end = plain + value->size();
  for (const char* next = plain; next != end; next++) {
    if (!kIsEscaped[static_cast<unsigned char>(*next)]) continue;
    text.append(plain, next - plain);
    text += *next == '\t' ? "\\t" : *next == '\n' ? "\\n" : *next == '\r' ? "\\r" : "\\\\";
    plain = next + 1;
  }
  text.append(plain, end - plain);
}

CopyValues split_copy_text(std::string& text, std::size_t columns) {
  if (!text.empty() && text.back() != '\n') refuse_row();
  CopyValues result;
  char* const end_of_text = text.data() + text.size();
  for (char* next = text.data(); next != end_of_text; result.rows++) {
    if (columns == 0 && *next++ != '\n') refuse_row();
    for (std::size_t column = 1; column <= columns; column++) {
      char* const value = next;
      char* const end = unescape(next);
      if (*next++ != (column == columns ? '\n' : '\t')) refuse_row();
      if (end != nullptr) *end = '\0';
      result.values.push_back(end == nullptr ? nullptr : value);
    }
  }
  return result;
}

std::optional<std::string> RowBatches::take(const TableRows& rows) {
  if (batch_ == rows.batch) {
    if (!std::ranges::is_permutation(columns_, rows.columns))
      throw Malformed("the subscription's publications have different column lists for the table");
    if (!is_inside_batch() || rows.piece < next_piece_) return std::nullopt;
  }
  if (rows.piece != next_piece_ || (is_inside_batch() && batch_ != rows.batch))
    throw Malformed("a piece of a long row is missing");
  batch_ = rows.batch;
  columns_ = rows.columns;
  text_ += rows.text;
  next_piece_ = rows.goes_on ? next_piece_ + 1 : 0;
  return rows.goes_on ? std::nullopt : std::optional(std::exchange(text_, {}));
}

}  // namespace ddlrepl::core

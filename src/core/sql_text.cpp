#include "core/sql_text.hpp"

#include <algorithm>
#include <stdexcept>

namespace ddlrepl::core {

Span statement_span(std::string_view source, int location, int length) {
  Span span{0, source.size()};
  if (location >= 0) {
    span.begin = std::min<std::size_t>(location, source.size());
    if (length > 0) span.end = std::min(span.begin + length, source.size());
  }
  const auto blank = [&](std::size_t at) { return std::string_view(" \t\n\r\f;").find(source[at]) != source.npos; };
  while (span.begin < span.end && blank(span.begin)) span.begin++;
  while (span.begin < span.end && blank(span.end - 1)) span.end--;
  return span;
}

std::size_t find_word(const Tokens& tokens, std::string_view word, std::size_t from) {
  while (from < tokens.size() && tokens[from].word != word) from++;
  return std::min(from, tokens.size());
}

std::size_t token_at(const Tokens& tokens, std::size_t offset) {
  const auto before = [&](const Token& token) { return token.span.begin < offset; };
  return std::partition_point(tokens.begin(), tokens.end(), before) - tokens.begin();
}

std::size_t closing_parenthesis(const Tokens& tokens, std::size_t from) {
  int depth = 0;
  for (std::size_t i = find_word(tokens, "(", from); i < tokens.size(); i++) {
    if (tokens[i].word == "(") depth++;
    if (tokens[i].word == ")" && --depth == 0) return i;
  }
  return tokens.size();
}

std::string edited(const std::string& text, std::vector<Edit> edits) {
  std::stable_sort(edits.begin(), edits.end(),
                   [](const Edit& a, const Edit& b) { return a.span.begin < b.span.begin; });
  std::string result;
  std::size_t done = 0;
  for (const Edit& edit : edits) {
    if (edit.span.begin < done || edit.span.end < edit.span.begin || edit.span.end > text.size())
      throw std::out_of_range("an edit lies outside its statement");
    result.append(text, done, edit.span.begin - done).append(edit.text);
    done = edit.span.end;
  }
  return result.append(text, done);
}

}  // namespace ddlrepl::core

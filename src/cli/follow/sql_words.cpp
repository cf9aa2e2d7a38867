#include "cli/follow/sql_words.hpp"

#include <algorithm>

namespace ddlrepl::cli::follow {
namespace {

constexpr std::string_view kOperatorMarks = "+-*/<>=~!@#%^&|`?";
constexpr std::string_view kSpace = " \t\r\n\f\v";
constexpr std::size_t kLongestName = 63;

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' || (c & 0x80) != 0; }

std::string lowered(std::string_view text) {
  std::string result(text);
  for (char& c : result)
    if (c >= 'A' && c <= 'Z') c = static_cast<char>(c - 'A' + 'a');
  return result;
}

// Takes one token or one comment after another off the text. What is left open ends with the text.
class Scanner {
 public:
  Scanner(std::string_view text, bool conforming_strings) : text_(text), conforms_(conforming_strings) {}

  core::Tokens run() {
    core::Tokens tokens;
    while ((at_ = text_.find_first_not_of(kSpace, at_)) < text_.size()) {
      if (skip_comment()) continue;
      const std::size_t begin = at_;
      const bool is_word = take_token();
      const core::Span span{begin, std::min(at_, text_.size())};
      tokens.push_back({span, is_word ? lowered(span.in(text_)) : ""});
    }
    return tokens;
  }

 private:
  char peek(std::size_t ahead = 0) const { return at_ + ahead < text_.size() ? text_[at_ + ahead] : '\0'; }
  bool sees(std::string_view start) const { return at_ < text_.size() && text_.substr(at_).starts_with(start); }

  bool skip_comment() {
    if (sees("--") || sees("\\")) {
      at_ = text_.find_first_of("\r\n", at_);
      return true;
    }
    if (!sees("/*")) return false;
    int depth = 0;
    do {
      const int change = sees("/*") ? 1 : sees("*/") ? -1 : 0;
      depth += change;
      at_ += change == 0 ? 1 : 2;
    } while (depth > 0 && at_ < text_.size());
    return true;
  }

  // Returns whether it is an unquoted name, an operator or a punctuation mark.
  bool take_token() {
    const char first = peek();
    if (first == '\'' || first == '"') return take_quoted(first == '\'' && !conforms_);
    if ((first == 'e' || first == 'E') && peek(1) == '\'') {
      at_++;
      return take_quoted(true);
    }
    if (first == '$' && !is_digit(peek(1))) return take_dollar_quoted();
    if (is_letter(first)) {
      while (is_letter(peek()) || is_digit(peek()) || peek() == '$') at_++;
      return true;
    }
    if (is_digit(first) || first == '$') {
      for (at_++; is_digit(peek()) || peek() == '.' || peek() == '_';) at_++;
      return false;
    }
    at_ += sees("::") ? 2 : 1;
    if (kOperatorMarks.find(first) != std::string_view::npos)
      while (kOperatorMarks.find(peek()) != std::string_view::npos && !sees("--") && !sees("/*")) at_++;
    return true;
  }

  bool take_quoted(bool has_escapes) {
    const char mark = peek();
    for (at_++; at_ < text_.size(); at_++) {
      if ((has_escapes && peek() == '\\') || (peek() == mark && peek(1) == mark)) {
        at_++;
      } else if (peek() == mark) {
        // A string goes on if a line break and another string follow it.
        const std::size_t next = std::min(text_.find_first_not_of(kSpace, ++at_), text_.size());
        if (mark != '\'' || !text_.substr(next).starts_with(mark) || text_.find_first_of("\r\n", at_) > next) break;
        at_ = next;
      }
    }
    return false;
  }

  bool take_dollar_quoted() {
    const std::size_t begin = at_;
    for (at_++; is_letter(peek()) || is_digit(peek());) at_++;
    if (peek() != '$') return false;
    const std::string_view tag = text_.substr(begin, ++at_ - begin);
    at_ = std::min(text_.find(tag, at_), text_.size()) + tag.size();
    return false;
  }

  std::string_view text_;
  bool conforms_;
  std::size_t at_ = 0;
};

std::string_view take_word(std::string_view& words) {
  const std::string_view word = words.substr(0, words.find(' '));
  words.remove_prefix(std::min(words.size(), word.size() + 1));
  return word;
}

std::string unquoted(std::string_view token) {
  std::string value;
  for (std::size_t i = 1; i + 1 < token.size(); i += token[i] == token[0] ? 2 : 1) value += token[i];
  return value;
}

std::string enclosed(std::string_view text, char mark) {
  std::string result(1, mark);
  for (const char c : text) result.append(c == mark ? 2 : 1, c);
  return result + mark;
}

}  // namespace

SqlWords::SqlWords(std::string text, bool conforming_strings)
    : text_(std::move(text)), conforms_(conforming_strings), tokens_(Scanner(text_, conforming_strings).run()) {
  int depth = 0;
  for (const core::Token& token : tokens_) {
    if (token.word == "(" || token.word == "[") depth++;
    depths_.push_back(depth);
    if (token.word == ")" || token.word == "]") depth--;
  }
}

bool SqlWords::are(std::size_t at, std::string_view phrase) const {
  while (!phrase.empty())
    if (!core::is_word(tokens_, at++, take_word(phrase))) return false;
  return true;
}

bool SqlWords::is_any(std::size_t at, std::string_view list) const {
  while (!list.empty())
    if (core::is_word(tokens_, at, take_word(list))) return true;
  return false;
}

std::size_t SqlWords::find(std::string_view phrase, WordRange range) const {
  for (std::size_t at = range.first; at < range.end; at++)
    if (is_outermost(at) && are(at, phrase)) return at;
  return range.end;
}

std::string SqlWords::name(std::size_t at) const {
  if (at >= size()) return "";
  const std::string& word = tokens_[at].word;
  std::string name = written(at).starts_with('"') ? unquoted(written(at)) : is_letter(word[0]) ? word : "";
  // The server cuts a long name short, but not in the middle of a character.
  std::size_t length = std::min(name.size(), kLongestName);
  while (length > 0 && length < name.size() && (name[length] & 0xC0) == 0x80) length--;
  name.resize(length);
  return name;
}

std::size_t SqlWords::end_of_name(std::size_t at) const {
  while (are(at + 1, ".")) at += 2;
  return std::min(at + 1, size());
}

std::string SqlWords::string(std::size_t at) const { return unquoted(written(at)); }

std::vector<std::size_t> SqlWords::list_at(std::size_t at) const {
  std::vector<std::size_t> positions;
  for (;; at += 2) {
    if (are(at, "group")) at++;
    if (at < size()) positions.push_back(at);
    if (!are(at + 1, ",")) return positions;
  }
}

AlterTable::AlterTable(const SqlWords& words) {
  std::size_t at = words.are(0, "alter table") ? 2 : words.are(0, "alter foreign table") ? 3 : words.size();
  if (words.are(at, "if exists")) at += 2;
  is_only = words.are(at, "only");
  if (is_only) at += words.are(at + 1, "(") ? 2 : 1;
  if (at >= words.size()) return;
  table = words.written(WordRange{at, words.end_of_name(at)});
  at = words.end_of_name(at);
  if (words.is_any(at, ") *")) at++;
  for (; at < words.size(); at = subcommands.back().end + 1)
    subcommands.push_back({at, words.find(",", {at, words.size()})});
}

core::Strings split_statements(const std::string& script, bool conforming_strings) {
  const SqlWords words(script, conforming_strings);
  core::Strings statements;
  std::size_t first = 0;
  int open_blocks = 0;  // A function's body may have statements of its own.
  for (std::size_t at = 0; at <= words.size(); at++) {
    const bool is_label = words.is_any(at - 1, "as .");
    if (words.are(at, "begin atomic") || (open_blocks > 0 && words.are(at, "case") && !is_label)) open_blocks++;
    if (open_blocks > 0 && words.are(at, "end") && !is_label) open_blocks--;
    if (at < words.size() && !(words.are(at, ";") && words.is_outermost(at) && open_blocks == 0)) continue;
    if (at > first) statements.push_back(words.written(WordRange{first, at}));
    first = at + 1;
  }
  return statements;
}

std::string quoted_name(std::string_view name) { return enclosed(name, '"'); }

std::string quoted_string(std::string_view text) {
  if (text.find('\\') == std::string_view::npos) return enclosed(text, '\'');
  std::string escaped;
  for (const char c : text) escaped.append(c == '\\' ? 2 : 1, c);
  return 'E' + enclosed(escaped, '\'');
}

}  // namespace ddlrepl::cli::follow

#include "core/tsql_text.hpp"

#include <algorithm>

namespace ddlrepl::core::tsql {
namespace {

char lower(char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c; }

bool is_in_name(char c) {
  return (lower(c) >= 'a' && lower(c) <= 'z') || (c >= '0' && c <= '9') || static_cast<unsigned char>(c) >= 0x80 ||
         c == '_' || c == '@' || c == '#' || c == '$';
}

// The end of what opens at `at`. A doubled closing mark stands for itself.
std::size_t end_of_quoted(std::string_view text, std::size_t at, char closing) {
  for (at++; at < text.size(); at++)
    if (text[at] == closing && (++at == text.size() || text[at] != closing)) return at;
  return text.size();
}

std::size_t end_of_comment(std::string_view text, std::size_t at) {
  int depth = 0;
  while (at < text.size()) {
    const std::string_view pair = text.substr(at, 2);
    at += pair == "/*" || pair == "*/" ? 2 : 1;
    if (pair == "/*") depth++;
    if (pair == "*/" && --depth == 0) break;
  }
  return at;
}

Token token_from(std::string_view text, std::size_t at, bool quoted_identifier) {
  const char first = text[at];
  if (lower(first) == 'n' && text.substr(at + 1, 1) == "'") return {{at, end_of_quoted(text, at + 1, '\'')}, "'"};
  if (first == '[') return {{at, end_of_quoted(text, at, ']')}, ""};
  if (first == '\'' || first == '"')
    return {{at, end_of_quoted(text, at, first)}, first == '"' && quoted_identifier ? "" : "'"};
  Token token{{at, at + 1}, {lower(first)}};
  while (is_in_name(first) && token.span.end < text.size() && is_in_name(text[token.span.end]))
    token.word += lower(text[token.span.end++]);
  return token;
}

std::string enclosed(std::string_view text, char opening, char closing) {
  std::string result{opening};
  for (char c : text) result.append(c == closing ? 2 : 1, c);
  return result + closing;
}

}  // namespace

Tokens scan(std::string_view text, bool quoted_identifier) {
  Tokens tokens;
  for (std::size_t at = 0; at < text.size();) {
    if (text.substr(at, 2) == "--") {
      at = text.find('\n', at);
    } else if (text.substr(at, 2) == "/*") {
      at = end_of_comment(text, at);
    } else if (static_cast<unsigned char>(text[at]) <= ' ') {
      at++;
    } else {
      tokens.push_back(token_from(text, at, quoted_identifier));
      at = tokens.back().span.end;
    }
  }
  return tokens;
}

std::string identifier(std::string_view name) { return enclosed(name, '[', ']'); }

std::string literal(std::string_view text) { return enclosed(text, '\'', '\''); }

std::string with_password(const std::string& text, std::string_view password, bool quoted_identifier) {
  std::vector<Edit> edits;
  for (const Token& token : scan(text, quoted_identifier))
    if (token.word == "'") edits.push_back({token.span, literal(edits.empty() ? password : "********")});
  return edited(text, edits);
}

bool renames_database(std::string_view text) {
  const Tokens tokens = scan(text);
  return tokens.size() > 4 && tokens[0].word == "alter" && tokens[1].word == "database" && tokens[3].word == "modify" &&
         tokens[4].word == "name";
}

std::string drop_index_as_written(const std::string& text) {
  const Tokens tokens = scan(text);
  const auto written = [&](const Token& token) { return std::string(token.span.in(text)); };
  std::vector<Edit> edits;
  for (std::size_t on = 0; on + 3 < tokens.size(); on++)
    if (tokens[on].word == "on" && tokens[on + 2].word == "schema") {
      edits.push_back({{tokens[on + 1].span.begin, tokens[on + 3].span.end},
                       written(tokens[on + 3]) + '.' + written(tokens[on + 1])});
      on += 3;
    }
  return edited(text, edits);
}

}  // namespace ddlrepl::core::tsql

// Cutting and editing SQL at positions that the server's scanner or parser has found.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace ddlrepl::core {

struct Span {
  std::size_t begin = 0;
  std::size_t end = 0;

  std::string_view in(std::string_view text) const { return text.substr(begin, end - begin); }
};

struct Token {
  Span span;
  std::string word;  // a keyword in lower case, or a punctuation mark; empty for names and constants
};
using Tokens = std::vector<Token>;

struct Edit {
  Span span;
  std::string text;
};

// A statement within its query string, without the space and semicolon around it. As in the server, a negative
// location means the whole string and a length of zero means the rest of it.
Span statement_span(std::string_view source, int location, int length);

// False for an index past the last token.
inline bool is_word(const Tokens& tokens, std::size_t at, std::string_view word) {
  return at < tokens.size() && tokens[at].word == word;
}

// The first token at or after `from` that is `word`, or the number of tokens.
std::size_t find_word(const Tokens& tokens, std::string_view word, std::size_t from = 0);

// The first token that begins at or after `offset`, or the number of tokens.
std::size_t token_at(const Tokens& tokens, std::size_t offset);

// The parenthesis that closes the first one opened at or after `from`, or the number of tokens.
std::size_t closing_parenthesis(const Tokens& tokens, std::size_t from);

// Throws std::out_of_range if edits overlap or lie outside the text.
std::string edited(const std::string& text, std::vector<Edit> edits);

}  // namespace ddlrepl::core

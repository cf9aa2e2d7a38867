// SQL as a list of words. The command has no parser, so it finds its way through a statement by these.
#pragma once

#include "core/names.hpp"
#include "core/sql_text.hpp"

namespace ddlrepl::cli::follow {

// The tokens from `first` up to, and without, `end`.
struct WordRange {
  std::size_t first = 0;
  std::size_t end = 0;
};

// Every function takes a position past the last token, where it finds nothing.
class SqlWords {
 public:
  explicit SqlWords(std::string text, bool conforming_strings = true);

  const std::string& text() const { return text_; }
  std::size_t size() const { return tokens_.size(); }
  bool conforms() const { return conforms_; }

  // A phrase or a list has words in lower case, with one space between them. No quoted name or string matches.
  bool are(std::size_t at, std::string_view phrase) const;
  bool is_any(std::size_t at, std::string_view list) const;

  // Where the phrase first stands outside all parentheses and brackets, or the end of the range.
  std::size_t find(std::string_view phrase, WordRange range) const;
  std::size_t find(std::string_view phrase) const { return find(phrase, {0, size()}); }
  bool has(std::string_view phrase) const { return find(phrase) < size(); }
  bool is_outermost(std::size_t at) const { return at < size() && depths_[at] == 0; }

  std::string name(std::size_t at) const;         // as the server reads it; empty if the token is no name
  std::size_t end_of_name(std::size_t at) const;  // of one that may have dots
  bool is_plain_string(std::size_t at) const { return written(at).starts_with('\''); }
  std::string string(std::size_t at) const;  // the value of a plain string

  std::string_view written(std::size_t at) const { return at < size() ? tokens_[at].span.in(text_) : ""; }
  std::string written(WordRange range) const { return std::string(span(range).in(text_)); }
  core::Span span(std::size_t at) const { return tokens_.at(at).span; }
  core::Span span(WordRange range) const { return {span(range.first).begin, span(range.end - 1).end}; }
  core::Span after(std::size_t at) const { return {span(at).end, span(at).end}; }

  // The positions of the names in the list "a, b, c" that begins here.
  std::vector<std::size_t> list_at(std::size_t at) const;

 private:
  std::string text_;
  bool conforms_;
  core::Tokens tokens_;
  std::vector<int> depths_;
};

// The parts of ALTER TABLE. For any other statement there are no subcommands.
struct AlterTable {
  explicit AlterTable(const SqlWords& words);

  std::string table;  // as it is written
  bool is_only = false;
  std::vector<WordRange> subcommands;
};

// Its statements, without the comments between them and the backslash commands that pg_restore writes for psql.
core::Strings split_statements(const std::string& script, bool conforming_strings = true);

std::string quoted_name(std::string_view name);
std::string quoted_string(std::string_view text);
inline std::string quoted_name(const core::QualifiedName& name) {
  return quoted_name(name.schema) + '.' + quoted_name(name.name);
}

}  // namespace ddlrepl::cli::follow

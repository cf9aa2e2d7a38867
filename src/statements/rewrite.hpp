// Edits that make a statement's text mean on the subscriber what it meant here.
#pragma once

#include "core/event.hpp"
#include "core/sql_text.hpp"
#include "pg/error.hpp"

namespace ddlrepl::statements {

class Rewrite {
 public:
  // Call this before the statement runs, since running may change its tree. `offset` is where the text begins in its
  // query string.
  Rewrite(Node* tree, std::string text, std::size_t offset);

  // The text for people, with no password in it.
  std::string shown() const;

  // What subscribers run. Call this after the statement has run.
  std::vector<core::Command> replayed() const;

  const std::vector<Oid>& like_sources() const { return like_sources_; }
  const core::Strings& settings_from_current() const { return from_current_; }
  bool is_sent_as_definition() const { return as_definition_; }
  bool has_function_body() const { return function_body_; }

  // The rest is for the operation `resolve_text`.

  const core::Tokens& tokens();
  std::string text_in_place() const { return std::string(offset_, ' ') + text_; }  // as the tree's locations count
  std::size_t token_at(int location);                                              // `location` is that of a parse node
  void replace(const core::Span& span, const std::string& text);  // A second edit of the same span is ignored.
  std::string text_of(const core::Span& span) const { return text_.substr(span.begin, span.end - span.begin); }
  void remove_word(const char* word);

  // A bound that is computed is replaced by its value, and a password by its verifier.
  void resolve_bound(const PartitionBoundSpec* bound, const RangeVar* partition);
  void resolve_password(const List* options, const std::string& role);

  // Subscribers get the new table as the catalogs describe it, and not the text.
  void send_as_definition() { as_definition_ = true; }

  void note_setting(const VariableSetStmt* set);  // It matters if it says FROM CURRENT.
  void note_like_source(Oid table) { like_sources_.push_back(table); }
  void note_function_body() { function_body_ = true; }

 private:
  std::string text_;
  std::size_t offset_;
  std::optional<core::Tokens> tokens_;
  std::vector<core::Edit> edits_;
  std::optional<core::Span> bound_;
  const RangeVar* partition_ = nullptr;
  std::optional<core::Span> password_;
  std::string password_owner_;
  std::vector<Oid> like_sources_;
  core::Strings from_current_;
  bool as_definition_ = false;
  bool function_body_ = false;
};

// A query string is parsed as a whole, so an earlier statement in it may have changed this setting since.
bool parsed_with_conforming_strings(Node* tree, const std::string& text);

}  // namespace ddlrepl::statements

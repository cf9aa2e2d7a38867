// Edits that make a statement's text mean on the subscriber what it meant here.
#pragma once

#include "core/event.hpp"
#include "core/sql_text.hpp"
#include "pg/error.hpp"

namespace ddlrepl::capture {

class Rewrite {
 public:
  // Before the statement runs, which may scribble on its tree. `offset` is where the text begins in its query string.
  Rewrite(Node* tree, std::string text, std::size_t offset);

  // The text for people: no password in it.
  std::string shown() const;

  // The text to replay, once the statement has run.
  std::string replayed() const;

  const std::vector<Oid>& like_sources() const { return like_sources_; }
  const core::Strings& settings_from_current() const { return from_current_; }
  const RangeVar* concurrently_detached() const { return detached_; }

 private:
  const core::Tokens& tokens();
  std::size_t token_at(int location);
  void replace_word(const char* word, const std::string& text);
  void resolve_session_user(const List* roles);
  void resolve_column_type(const TypeName* type);
  void note_bound(const PartitionBoundSpec* bound, const RangeVar* partition);
  void note_password(const List* options, const std::string& role);
  void note_settings(const List* options);
  void read_roles(Node* tree);
  void read_table_command(const AlterTableCmd* command);

  std::string text_;
  std::size_t offset_;
  std::optional<core::Tokens> tokens_;
  std::vector<core::Edit> edits_;
  std::optional<core::Span> bound_;  // a partition bound that is computed
  const RangeVar* partition_ = nullptr;
  const RangeVar* detached_ = nullptr;
  std::optional<core::Span> password_;
  std::string password_owner_;
  std::vector<Oid> like_sources_;
  core::Strings from_current_;
};

// A query string is parsed as a whole, so an earlier statement in it may have changed this setting since.
bool parsed_with_conforming_strings(Node* tree, const std::string& text);

}  // namespace ddlrepl::capture

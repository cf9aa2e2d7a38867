// Puts the subscriber's names in the place of the publisher's, in statements and in all that an event says.
#pragma once

#include <functional>
#include <set>

#include "cli/follow/sql_words.hpp"
#include "core/event.hpp"
#include "core/schema.hpp"

namespace ddlrepl::cli::follow {

// Strings stay as they are, and with them the bodies of most functions. The exception is a string that the server
// takes for the name of an object, as in nextval('sales.ids').
class Renamer {
 public:
  using Kind = core::NameMap::Kind;

  core::NameMap names;
  std::map<std::string, std::string> spellings;  // the subscriber's schemas as its server prints them
  std::string default_tablespace;                // that of the subscriber's database

  // A database has each extension only once, so its objects stay in the schema that they have on the publisher.
  std::map<std::string, std::set<std::string>> extension_objects;  // by schema

  // Whether the subscriber has an object of this name. Only that tells "orders.id" from "orders.items" if a table has
  // the name of its schema.
  std::function<bool(const core::QualifiedName&)> has_object = [](const core::QualifiedName&) { return false; };

  bool maps_schemas() const { return !spellings.empty(); }
  std::string schema(const std::string& there) const { return names.here(Kind::schema, there); }
  core::QualifiedName object(const core::QualifiedName& there) const;
  std::string search_path(const std::string& there) const;
  std::string tablespace_setting(const std::string& there) const;

  std::string statement(const SqlWords& words) const;

  // For text in which every name with a dot begins with a schema, such as "audit on sales.orders".
  std::string identity(const std::string& text) const;
  std::string identity(const std::string& type, const std::string& text) const;

  // These are in renamed_objects.cpp. The steps of an event stay as they are, since they are renamed when they run.
  core::Event event(core::Event there) const;
  core::Schema model(const core::Schema& there) const;

 private:
  using Edits = std::vector<core::Edit>;

  std::string spelled(const std::string& there) const;
  bool is_schema(const SqlWords& words, std::size_t at) const;
  void add_qualified_names(const SqlWords& words, bool has_aliases, Edits& edits) const;
  void add_schemas(const SqlWords& words, Edits& edits) const;
  void add_tablespaces(const SqlWords& words, Edits& edits) const;

  std::string label(const std::string& text) const;
  void rename(core::Properties& properties) const;
  void rename(core::Outcome& outcome) const;
  void rename(core::SchemaChange& change) const;
};

// Where the statement names an owner, a grantee, a member or a policy's role.
std::vector<std::size_t> positions_of_roles(const SqlWords& words);

}  // namespace ddlrepl::cli::follow

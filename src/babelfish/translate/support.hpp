// The collations and functions that translated objects use. An event creates those that it needs on the subscriber, in
// a plain schema, so that the copy goes on working when ddlrepl has been dropped.
#pragma once

#include <initializer_list>
#include <utility>
#include <vector>

#include "core/names.hpp"
#include "core/translation.hpp"
#include "pg/error.hpp"

namespace ddlrepl::translate {

using core::kSupportSchema;

// How a collation takes letters, as far as searching and changing case have to know.
enum class Letters { exact, any_case, unknown };

Letters letters_of(Oid collation);

// What follows the name of each function that converts values, or that reads JSON or hashes. Each has a file.
using Definitions = std::initializer_list<std::pair<const char*, const char*>>;
std::vector<Definitions> conversion_definitions();
Definitions json_and_hash_definitions();

// The pattern with the first argument in the place of each $1, and so on.
std::string substituted(const std::string& pattern, const core::Strings& arguments);

// Collects the statements that create what one object uses.
class Support {
 public:
  explicit Support(core::Strings& statements) : statements_(statements) {}

  // Its name on the subscriber; empty for the database's own collation, and for none.
  std::string collation(Oid collation);

  // Makes sure of each function that the SQL calls as `tsql.name(`, and gives it its real schema. The SQL is a
  // constant of ddlrepl's, and holds nothing of a user's.
  std::string resolve(std::string sql);

  // Makes sure of what docs/guides/porting.md offers, which no translated object may need.
  void add_for_ported_queries();

  // Makes sure of a function that is written for one use, and returns its qualified name.
  std::string define(const std::string& name, const std::string& definition);

 private:
  void add(const std::string& statement);

  core::Strings& statements_;
};

}  // namespace ddlrepl::translate

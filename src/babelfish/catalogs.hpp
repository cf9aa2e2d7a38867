// Babelfish's catalogs: logical names, and what it changes there without any statement that a hook could see.
#pragma once

#include "core/event.hpp"
#include "pg/error.hpp"

namespace ddlrepl::babelfish {

std::string logical_schema(const std::string& physical);
std::string logical_user(const std::string& physical);
std::string logical_name(const core::QualifiedName& physical);  // with its schema, and quoted for T-SQL

std::string give_database(const std::string& database, const std::string& login);  // the T-SQL for it

[[noreturn]] void refuse(const std::string& what);

struct Change {
  std::string command_tag;
  std::string database;
  std::string text;
  std::string role{};  // who runs it, if not the session's current role
};

// A version of a row in one of Babelfish's catalogs that this transaction has made, removed, or both.
struct WrittenRow {
  HeapTuple tuple;
  TupleDesc shape;
  bool made;
  bool removed;

  std::string text(const char* column) const;
};

void for_each_written_row(const char* catalog, const std::function<void(const WrittenRow&)>& visit);

// Before a commit: this transaction's GRANT CONNECT, REVOKE CONNECT, new owners and names of databases, and
// partition functions and schemes, read from the rows that it wrote.
std::vector<Change> unseen_changes();

// Sends each change to the publications that carry databases.
void send(const std::vector<Change>& changes, bool ends_transaction);

}  // namespace ddlrepl::babelfish

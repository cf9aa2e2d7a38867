// Babelfish's catalogs: logical names, and what it changes there without any statement that a hook could see.
#pragma once

#include "core/event.hpp"
#include "pg/error.hpp"

namespace ddlrepl::babelfish {

std::string logical_schema(const std::string& physical);
std::string logical_user(const std::string& physical);

std::string give_database(const std::string& database, const std::string& login);  // the T-SQL for it

[[noreturn]] void refuse(const std::string& what);

struct Change {
  std::string command_tag;
  std::string database;
  std::string text;
};

// Before a commit: this transaction's GRANT CONNECT, REVOKE CONNECT and ALTER AUTHORIZATION ON DATABASE, read from
// the rows that it wrote. Refuses changes to partition functions and schemes.
std::vector<Change> unseen_changes();

}  // namespace ddlrepl::babelfish

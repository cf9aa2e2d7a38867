// What replication does not carry is read on both nodes, and the difference becomes a script.
#pragma once

#include <set>

#include "cli/connection.hpp"

namespace ddlrepl::cli {

struct MirrorScript {
  std::string sql{};                                        // may hold passwords
  std::set<std::pair<std::string, std::string>> changed{};  // the type and name of what it sets or removes
  std::vector<Problem> warnings{};

  void add(const std::string& type, const std::string& name, const std::string& statement) {
    sql += statement + ';';
    changed.emplace(type, name);
  }

  void append(const MirrorScript& other) {
    sql += other.sql;
    changed.insert(other.changed.begin(), other.changed.end());
    warnings.insert(warnings.end(), other.warnings.begin(), other.warnings.end());
  }
};

}  // namespace ddlrepl::cli

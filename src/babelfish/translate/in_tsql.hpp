// Speaking T-SQL for a while, in a session of either dialect.
#pragma once

#include "babelfish/engine.hpp"

namespace ddlrepl::translate {

// While this lives, the server parses, plans and computes as it does for a T-SQL client.
class InTsql {
 public:
  InTsql() : before_(babelfish::engine::set_tsql_dialect(true)) {}
  ~InTsql() { babelfish::engine::set_tsql_dialect(before_); }
  InTsql(const InTsql&) = delete;

 private:
  bool before_;
};

}  // namespace ddlrepl::translate

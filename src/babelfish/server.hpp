// Finding Babelfish at run time, and the state of its session.
#pragma once

#include "core/event.hpp"
#include "pg/error.hpp"

namespace ddlrepl::babelfish {

constexpr const char* kDialect = "babelfishpg_tsql.sql_dialect";
constexpr const char* kMigrationMode = "babelfishpg_tsql.migration_mode";
constexpr const char* kQuotedIdentifier = "babelfishpg_tsql.quoted_identifier";

// Babelfish's T-SQL library loads after ddlrepl, and keeps some statements from the hooks behind its own. This
// arranges for ddlrepl's utility hook to move in front of it.
void initialize();

bool installed();  // in this database
bool loaded();     // in this process
bool speaks_tsql();

std::optional<std::string> current_database();

// Sets the dialect, the logical database, the login and the T-SQL settings.
void describe_session(core::Event& event);

// While this lives, a background worker has the connection that Babelfish's code takes for granted.
class StandInClient {
 public:
  explicit StandInClient(bool tds);
  ~StandInClient();
  StandInClient(const StandInClient&) = delete;

 private:
  Port* port_;
  MemoryContext messages_;
};

}  // namespace ddlrepl::babelfish

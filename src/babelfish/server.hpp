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
void watch_session();

bool is_babelfish_engine();
bool installed();  // in this database
bool loaded();     // in this process
bool speaks_tsql();
bool is_tds();

// Whether the transaction lasts until the client ends it. Babelfish opens a block around a single statement too.
bool in_explicit_transaction();

std::optional<std::string> current_database();

// False for Babelfish's binary types and sql_variant, whose text does not read back as the same value everywhere.
bool survives_as_text(Oid type);

// Sets the dialect, the logical database, the login and the T-SQL settings.
void describe_session(core::Event& event);

// A connection for a process that has none.
Port* stand_in_port(bool tds);

// While this lives, Babelfish takes an apply worker for a client's backend. Its code needs a connection, and in a
// worker it would read a literal of a binary type or sql_variant as a replicated value.
class StandInClient {
 public:
  explicit StandInClient(bool tds);
  ~StandInClient();
  StandInClient(const StandInClient&) = delete;
};

}  // namespace ddlrepl::babelfish

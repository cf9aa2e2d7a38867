// An event: one row of ddlrepl.ddl_events. It is all that capture and replay share.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/names.hpp"

namespace ddlrepl::core {

constexpr int kFormat = 1;
constexpr std::size_t kMaxEventBytes = std::size_t{64} << 20;  // of ddl_text, and of context
constexpr int kMaxNesting = 16;

// The command_tag of events that are ddlrepl's bookkeeping and not a user's statement.
constexpr const char* kOwnTag = "DDLREPL";

enum class Dialect { postgres, pg_tsql, tds };
const char* to_string(Dialect dialect);
Dialect parse_dialect(const std::string& text);

enum class Language {
  postgres,        // the author's SQL, under the author's search path
  qualified,       // SQL written from the catalogs, with every name qualified
  tsql_statement,  // one statement as Babelfish's batch parser left it
  tsql_batch,      // T-SQL source
  tsql_call,       // a procedure of Babelfish's, named by `sql`, with `arguments`
};

struct Command {
  std::string sql;
  Language language = Language::postgres;
  std::vector<std::optional<std::string>> arguments{};
};

// What to run in place of the whole statement, for publications that cover only some of it.
struct Part {
  Strings publications;
  std::vector<Command> steps;
};

enum class Action { created, changed, dropped };
const char* to_string(Action action);

struct Object {
  Action action = Action::changed;
  std::string type{};      // as pg_identify_object gives it
  std::string identity{};  // likewise
  std::string schema{};
  std::string table{};  // the relation that it is or belongs to
  std::string name{};   // set where the server may have chosen the name
  std::string shape{};  // columns or definition, where IF NOT EXISTS could hide a difference
};

// How a table's rows reach a subscriber that does not follow it yet.
enum class Join {
  unchanged,
  follow,  // all of them come through the stream
  copy,    // by the server's initial copy
};

enum class Identity {
  unchanged,
  full,    // ddlrepl set REPLICA IDENTITY FULL
  key,     // ddlrepl took it back
  chosen,  // the user has chosen one
};

struct TableChange {
  QualifiedName name;
  Join join = Join::unchanged;
  Strings covered_by{};                // publications that carry its rows, after the statement
  Strings published_by{};              // those of them that send the rows under this table's name
  Strings entering{};                  // those of them that did not carry them before
  Strings definition{};                // qualified SQL that creates it, when it is entering
  Strings ties{};                      // likewise: what needs the other entering tables to exist
  std::optional<QualifiedName> was{};  // before SET SCHEMA
  bool resent = false;                 // the subscriber empties it; all rows follow the event
  Identity identity = Identity::unchanged;
};

struct Sequence {
  QualifiedName name;
  Strings publications;
  std::int64_t last_value = 0;
  bool is_called = false;
};

// A statement whose rows lie in the middle of it is sent as an event before those rows and one after.
enum class Phase {
  whole,
  script,  // an extension's script runs here; its rows follow, and are dropped
  close,   // the rows that belong to the previous event end here
};

struct Context {
  Strings publications{};        // whose subscribers run the whole statement
  std::vector<Command> steps{};  // empty: ddl_text is what runs, unless the event is bookkeeping
  std::vector<Part> parts{};
  Phase phase = Phase::whole;
  std::int64_t transaction_start = 0;  // microseconds since 2000
  std::map<std::string, std::string> settings{};
  std::vector<Object> objects{};
  std::vector<TableChange> tables{};
  std::map<std::string, std::optional<std::string>> fills{};  // new column -> its value in the existing rows
  Strings needed_schemas{};                                   // of the search path, those that names resolved to
  Strings new_schemas{};                                      // outside the scope so far: created when missing
  std::vector<Sequence> sequences{};
  std::map<std::string, std::string> extensions{};  // name -> version afterwards
  int server_major = 0;                             // set beside `extensions`
  std::string cluster{};                            // set on statements about roles: the system identifier
  std::string login{};                              // T-SQL: the session's login
  std::string migration_mode{};                     // T-SQL
};

struct Event {
  std::int64_t id = 0;
  std::string origin{};
  std::int64_t happened_at = 0;  // microseconds since 2000
  std::string command_tag{};
  std::string ddl_text{};
  std::string search_path{};
  std::string role_name{};
  Dialect dialect = Dialect::postgres;
  std::optional<std::string> logical_database{};
  std::optional<std::string> physical_schema{};
  Context context{};

  bool is_bookkeeping() const { return command_tag == kOwnTag; }
  std::string summary() const;  // event 42 (ALTER TABLE on public.orders)
};

}  // namespace ddlrepl::core

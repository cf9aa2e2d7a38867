// An event: one row of ddlrepl.ddl_events. It is all that capture and replay share.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <variant>
#include <vector>

#include "core/names.hpp"
#include "core/outcome.hpp"
#include "core/resolution.hpp"
#include "core/table_change.hpp"
#include "core/translation.hpp"

namespace ddlrepl::core {

constexpr std::size_t kMaxEventBytes = std::size_t{64} << 20;  // of ddl_text, and of context
constexpr int kMaxNesting = 16;

// The command_tag of events that are ddlrepl's bookkeeping and not a user's statement.
constexpr const char* kOwnTag = "DDLREPL";

enum class Dialect { postgres, pg_tsql, tds };
const char* to_string(Dialect dialect);
Dialect parse_dialect(const std::string& text);

// How ddlrepl treats a utility statement.
enum class StatementClass {
  other,        // It is not DDL.
  local,        // It is DDL that is never sent.
  publication,  // It stays local, but may change which tables are published.
  role,         // It is sent to the publications that carry roles.
  database,     // It changes this database's owner or privileges, and what comes of it is sent.
  maintenance,  // It stays local, but may repair an index or choose one to cluster on.
  schema,       // It is sent.
};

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

  bool is_batch_or_call() const { return language == Language::tsql_batch || language == Language::tsql_call; }
  bool is_tsql() const { return is_batch_or_call() || language == Language::tsql_statement; }
};

// What to run in place of the whole statement, for publications that cover only some of it.
struct Part {
  PublicationNames publications;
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

// The versions that a statement has left extensions with.
struct ExtensionVersions {
  std::map<std::string, std::string> by_name{};
  int server_major = 0;  // the publisher's; another major version comes with other versions of its extensions
};

struct Sequence {
  QualifiedName name;
  PublicationNames publications;
  std::int64_t last_value = 0;
  bool is_called = false;
};

// The kinds of event follow. Each has only its own fields.

// A user's statement about the schema.
struct SchemaChange {
  std::vector<Command> steps{};  // what runs; if there are none, ddl_text runs
  std::vector<Object> objects{};
  std::vector<TableChange> tables{};
  std::map<std::string, std::optional<std::string>> fills{};  // for each new column, its value in the existing rows
  Resolution resolution{};
  Strings needed_schemas{};  // the schemas of the search path in which the statement found a name
  Strings new_schemas{};     // schemas that were outside the scope so far, and are created where they are missing
  ExtensionVersions extensions{};
  std::optional<Outcome> outcome{};            // Format 1 and extension scripts have none.
  std::optional<QualifiedName> filled_view{};  // a materialized view whose rows follow, so that its query does not run
  std::optional<ViewDigest> view_digest{};     // for a subscriber that has to run the query all the same
};

// A statement about roles, which belong to the whole cluster.
struct RoleChange {
  std::vector<Command> steps{};
  std::string cluster{};  // the publisher's system identifier
  int server_major = 0;   // the publisher's version of PostgreSQL; format 1 does not say it
  bool reconciles =
      false;  // No user wrote it. It stands for a change that was not captured, whose author is not known.
  std::optional<Strings> steps_without_grantors{};  // what a subscriber before PostgreSQL 16 runs for GRANT or REVOKE
};

// An extension's script is about to write rows. The subscriber runs ddl_text here, and drops those rows.
struct ScriptStart {};

// The script has ended. The tables that it wrote to are sent whole.
struct ScriptEnd {
  std::vector<Object> objects{};
  std::vector<TableChange> tables{};
  ExtensionVersions extensions{};
};

// Tables join or leave publications, or are sent again, without a statement that subscribers would run.
struct TableUpdate {
  std::vector<Command> steps{};
  std::vector<TableChange> tables{};
  Strings new_schemas{};
  // The steps create this object, which a scope has come to need. They do not run where it exists already.
  std::optional<ObjectOutcome> defines{};
};

// The rows that the previous event announced end here.
struct RowsEnd {
  std::vector<Checksum> checksums{};
};

// Some of the rows of the materialized view that the previous statement has filled. No node keeps this event.
struct ViewRows {
  Strings columns{};
  std::string text{};  // as core/row_text.hpp writes it; a row may go on in the next event
};

// Some of the rows of a table that the previous event has announced, as core/table_rows.hpp explains. They stand for
// inserts, which every other consumer of the publisher would receive too. No node keeps this event.
struct TableRows {
  QualifiedName table{};  // the name under which the event's publications send these rows
  Strings columns{};
  std::string text{};
  std::int64_t batch = 0;  // Events of one transaction that have the same number hold the same rows.
  int piece = 0;           // A very long row makes a batch take several events. They count from zero.
  bool goes_on = false;    // This is not the last of those.
};

struct SequencePositions {
  std::vector<Sequence> sequences{};
};

// It shows in a subscriber's log that the subscriber follows this very node. So no node keeps it or passes it on.
struct Probe {};

// The database has got another owner, or a role has gained or lost privileges on it.
struct DatabaseChange {
  enum class Verb { grant, revoke, give };
  Verb verb = Verb::grant;
  std::string role{};  // the grantee, which is empty for PUBLIC, or the new owner; the event's author is the old one
  Strings privileges{};
  bool grant_option = false;  // It is granted too, or it alone is revoked.

  // The statement, from names that are ready for SQL.
  std::string sql(const std::string& database, const std::string& quoted_role) const;
};

using Body = std::variant<SchemaChange, RoleChange, ScriptStart, ScriptEnd, TableUpdate, RowsEnd, SequencePositions,
                          ViewRows, Probe, DatabaseChange, TableRows>;

// The column `context` of an event.
struct Context {
  PublicationNames publications{};  // those whose subscribers run the whole event
  std::vector<Part> parts{};
  std::int64_t transaction_start = 0;  // microseconds since 2000
  std::map<std::string, std::string> settings{};
  std::string login{};           // T-SQL: the session's login
  std::string migration_mode{};  // T-SQL: how Babelfish names schemas
  bool autocommit = false;       // T-SQL: the statement is all that its transaction does
  Strings later_copies{};        // in a copy: the tokens of the copies that follow it
  Body body{};
  std::optional<Translation> translation{};  // It is set if a publication that translates takes the event.

  // The body if it is of this kind, and otherwise null.
  template <class Kind>
  const Kind* as() const {
    return std::get_if<Kind>(&body);
  }

  // These are the fields that several kinds share. Each is empty for a kind that lacks it.
  const std::vector<Command>& steps() const;
  const std::vector<Object>& objects() const;
  const std::vector<TableChange>& tables() const;
  const Strings& new_schemas() const;
  const ExtensionVersions& extensions() const;

  void set_tables(std::vector<TableChange> tables);  // does nothing for a kind that has no tables
};

// What the subscribers of one publication must not learn from an event that they are sent.
struct Hidden {
  std::set<std::string> objects{};              // each by its identity, and also with its type before that
  Strings columns{};                            // of the statement's table; subscribers have them bare
  std::optional<std::vector<Command>> steps{};  // what runs in the place of the statement
  bool view_rows = false;                       // The materialized view reads what the publication leaves out.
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
  std::string copy_for{};                  // a publication's token, if it has arrived as a copy; see core/copies.hpp
  std::map<std::string, Hidden> hidden{};  // by publication; it is not sent

  bool is_bookkeeping() const;  // and not a statement that a user ran
  std::string summary() const;  // event 42 (ALTER TABLE on public.orders)
};

}  // namespace ddlrepl::core

// What differs between SQL and T-SQL. The defaults are PostgreSQL's side, and src/babelfish has the other.
#pragma once

#include "core/replay_plan.hpp"
#include "core/sql_names.hpp"
#include "pg/hooks.hpp"
#include "pg/session.hpp"

namespace ddlrepl::statements {
class Locks;
}

namespace ddlrepl::dialect {

using Commands = std::vector<core::Command>;
using Objects = std::vector<ObjectAddress>;

struct Classification {
  bool in_dialect = false;                        // The dialect runs the statement, and says what to send for it.
  std::optional<core::StatementClass> special{};  // It is set where the dialect's rules differ from PostgreSQL's.
  bool locks_for_whole = false;  // It is a step of something else that is sent, and takes the locks for that.
};

// What the fence has to know about a statement, beyond PostgreSQL's rules.
enum class Writes {
  as_in_sql,
  scratch,  // It makes or drops an object that serves a read, and that the same call drops again.
  data,     // It writes in a way that no hook would see.
};

// A statement that the dialect runs on the publisher. These are asked when it has run.
class Statement {
 public:
  virtual ~Statement() = default;
  virtual bool had_effect() const = 0;

  // The objects that it may have altered without a report from the server.
  virtual Objects altered_unreported() const = 0;

  // Returns what subscribers run, and may put the whole batch into the event's text.
  virtual Commands complete(core::Event& event, const Objects& created) const = 0;
};

// All that has changed since the last translation, in PostgreSQL's terms.
struct Translated {
  core::Translation translation{};
  core::Strings late_steps{};  // These add foreign keys. If any rows are sent again, they have to follow those.
  std::vector<Oid> new_tables{};
  std::map<Oid, std::string> resent{};  // the tables whose rows a subscriber cannot work out, with the reason
};

// The state of the apply worker for the length of one step.
class Session {
 public:
  virtual ~Session() = default;
  virtual void set_dialect(pg::Settings&) const {}
  virtual void run(const core::Command& batch_or_call) const;      // as the current role
  virtual bool changes_roles(const Node*) const { return false; }  // by itself, which a confined role may not
  virtual List* analyze(RawStmt* statement, const char* source) const;
};

void refuse_other_dialects(const core::Event& event, Oid subscription_owner);
bool has_batch_or_call(const core::Event& event);
std::optional<std::string> plain_text(Datum value, Oid type);
inline bool never() { return false; }

struct Dialect {
  // Tables and types.
  bool (*has_computed_keys)() = never;       // A primary key may have a generated column, which is not sent.
  bool (*computes_columns_alike)() = never;  // Its generated columns need no checksum.
  // The generated columns whose values depend on the session that wrote the row, so that nobody can compute them again.
  // Unless `sources` is empty, only those that are computed from these columns.
  core::Strings (*columns_of_session)(Oid table, const core::Strings& sources) = [](Oid, auto&) {
    return core::Strings();
  };
  bool (*grants_on_database)() = never;                           // Each node makes its own grants on the database.
  bool (*has_no_replica_identity)() = never;                      // The session's user does not know that term.
  bool (*survives_as_text)(Oid type) = [](Oid) { return true; };  // Its text reads back as the same value everywhere.
  bool (*is_made_by_each_node)(Oid type) = [](Oid) { return false; };  // An arriving row gets another value.
  bool (*is_sent_as_bytes)(Oid type) = [](Oid) { return false; };  // A subscriber in the dialect reads it as a bytea.
  const char* (*own_schema)() = [] { return ""; };                 // Its objects are built in, and each node's own.
  // Of values that are equal, those with the same text are identical. There is none if the text does not tell.
  std::optional<std::string> (*identifying_text)(Datum, Oid type) = plain_text;

  // Capture. `nested` says that the statement runs inside another DDL statement.
  void (*check_publisher)() = [] {};
  Classification (*classify)(const pg::Utility&, bool nested) = [](auto&, bool) { return Classification(); };
  // For a statement in the dialect, before it runs: fills in the event, and refuses what cannot be sent.
  std::unique_ptr<Statement> (*start_statement)(Node*, const char* source, ParamListInfo, core::Event&) = nullptr;
  // The names that it may use, with the physical names of their schemas.
  std::vector<core::Mention> (*mentions)(Node*, const std::string& text, ParamListInfo) = nullptr;
  // The locks that a statement needs because the dialect gives it another meaning.
  void (*add_locks)(Node*, statements::Locks&) = [](Node*, statements::Locks&) {};
  core::Call (*find_call)(std::string_view body, const core::QualifiedName& function) = core::find_call;
  // These two give nothing where PostgreSQL's way holds. The second writes a DROP for some of its objects.
  std::optional<Objects> (*named_objects)(Node*) = [](Node*) { return std::optional<Objects>(); };
  std::optional<Commands> (*part_of_drop)(const core::Event&, const Node*, const std::vector<core::Object>&) =
      [](auto&, auto, auto&) { return std::optional<Commands>(); };
  // Whether a statement about the schema also concerns the publications that carry roles.
  bool (*is_about_principals)(const Node*) = [](const Node*) { return false; };

  // Translation for PostgreSQL subscribers. A server that can translate cannot take a translation.
  bool (*can_translate)() = never;
  void (*follow_translating_publications)() = [] {};  // after ddlrepl.publications has changed
  // While the result lives, the statement's objects are noted. It is null if there is nothing to note.
  std::shared_ptr<void> (*note_for_translation)(Node*) = [](Node*) { return std::shared_ptr<void>(); };
  Translated (*take_translation)() = [] { return Translated(); };
  void (*finish_translation)(bool send) = [](bool) {};  // for the changes that no statement's event has carried

  // The fence.
  bool (*reads_use_temporary_tables)() = never;  // in this session, which may therefore have them behind the fence
  Writes (*writes)(Node*) = [](Node*) { return Writes::as_in_sql; };

  // Replay.
  core::Strings (*own_command_tags)() = [] { return core::Strings(); };
  bool (*may_rename_tables)(const core::Event&) = has_batch_or_call;  // or their columns, in a way of the dialect's
  void (*note_event)(const core::Event&) = [](auto&) {};              // It hears of every event that arrives.
  void (*check_event)(const core::Event&, Oid subscription_owner) = refuse_other_dialects;
  std::unique_ptr<Session> (*start_session)(const core::Event&, const core::Command&, Oid subscription_owner) =
      [](auto&, auto&, Oid) { return std::make_unique<Session>(); };
  // Where replay reaches the publisher's state by another way, makes the two accounts of an event comparable.
  void (*align_outcomes)(const core::Event&, core::Outcome& there, core::Outcome& here) = nullptr;
  // While the result lives, rows that have come in an event are read and stored as the table's other rows are.
  std::shared_ptr<void> (*start_storing_rows)(Oid table, const core::Strings& columns) = [](Oid, auto&) {
    return std::shared_ptr<void>();
  };
  // Returns true if the step has run over a connection of the dialect's own, which has checked what it did.
  bool (*run_apart)(const core::Event&, const core::step::Run&, bool needs_worker,
                    const std::function<void()>& stop_copies) = [](auto&, auto&, bool, auto&) { return false; };
};

// The dialect of this server. It is chosen when the library is loaded.
Dialect& current();

}  // namespace ddlrepl::dialect

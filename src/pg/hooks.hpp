// The one place that installs the server's hooks and transaction callbacks, and the order in which they are heard.
#pragma once

#include "pg/error.hpp"

extern "C" {
#include "catalog/objectaccess.h"
#include "executor/execdesc.h"
#include "utils/guc_tables.h"
}

namespace ddlrepl::pg {

// Each hook calls the phases in this order, whenever they have begun to listen.
enum class Phase {
  fence,            // It comes first, so that a writer waits before anything else locks.
  fence_signal,     // makes a fenced session say that it is read-only
  tds_replay,       // runs a TDS session's statement as the event that was announced to it
  name_mapping,     // edits the names in the statements of a restore
  applied_rows,     // learns when a worker begins a row or a copy
  owners_code,      // runs the code of a table's owner as that owner
  window,           // switches on again what was off while rows arrived, before anything looks at those rows
  early_commit,     // sends the event of a statement that commits by itself
  deadlock_watch,   // makes ddlrepl the victim of a deadlock that its own locks cause
  giving_way,       // rests after a commit, if a statement is waiting for the tables that it has written to
  function_locks,   // locks the functions that a statement evaluates
  stored_values,    // looks at the generated columns whose functions replay has changed
  wal_sender,       // begins to listen to what a WAL sender sends
  sent_values,      // prints values for a translated subscriber
  translation,      // notes the objects that have to be translated
  key_sequences,    // advances sequences to the keys that have arrived
  slot_watch,       // looks at the publisher's slot before a worker streams
  copies,           // starts the copies and index builds that had to wait for the commit
  index_queue,      // starts the builder of queued indexes
  failures,         // records the error that ends a worker
  capture,          // follows statements, and writes their events
  loaders,          // gives tables the triggers that load the library into a worker
  watchers,         // tells the newest Watcher
  other_libraries,  // Here run the utility hooks that become_outermost_hook has passed.
  tsql_session,     // follows a T-SQL session, and sends the changes that no statement has shown
  first_day,        // forgets which day of the week subscribers have been told of
  tsql_rows,        // puts T-SQL's rules in force for arriving rows
  unrounded_input,  // keeps the seconds of an arriving SMALLDATETIME
  end
};

// A utility statement on its way to the server.
struct Utility {
  PlannedStmt* planned;
  const char* source;
  bool read_only_tree;
  ProcessUtilityContext context;
  ParamListInfo parameters;
  QueryEnvironment* environment;
  DestReceiver* destination;
  QueryCompletion* completion;
  std::size_t next_phase;
  std::size_t end_phase;
  ProcessUtility_hook_type next_hook;

  void run() const;  // passes it on; a plain server call: guard it
};

// What a phase hears. The server calls these, so each is an entry.
struct Listener {
  void (*utility)(const Utility&) = nullptr;  // It has to run the statement.
  void (*analyzed)() = nullptr;
  void (*executor_start)(PlannedStmt*) = nullptr;  // not for a plain EXPLAIN
  void (*executor_end)() = nullptr;
  void (*object_access)(ObjectAccessType, const ObjectAddress&) = nullptr;
  bool (*wants_call)(Oid function) =
      nullptr;  // If any phase does, the function is not inlined, and all hear its calls.
  void (*call)(FmgrHookEventType, FmgrInfo*) = nullptr;
  void (*transaction)(XactEvent) = nullptr;
  void (*subtransaction_abort)(SubTransactionId) = nullptr;
  void (*log)(ErrorData*) = nullptr;
  void (*locks_released)() = nullptr;  // at the end of a commit, where it must raise no error
};

void install_hooks();

// This replaces the phase's listener, so it may be repeated.
void listen(Phase phase, const Listener& listener);

// Makes the server ask `show` for the value of a boolean or a string setting. Returns false if it asks another already.
bool show_setting_with(config_generic* setting, GucShowHook show);

// Puts the utility hook in front of those that were installed after it.
void become_outermost_hook();

// Hears what the server does to objects and tables. Only the newest watcher hears.
class Watcher {
 public:
  Watcher();
  virtual ~Watcher();
  Watcher(const Watcher&) = delete;
  virtual void on_object(ObjectAccessType /*access*/, const ObjectAddress& /*object*/) {}
  virtual void on_call(Oid /*function*/) {}              // an expression that calls it is about to be evaluated
  virtual void on_query(const PlannedStmt* /*plan*/) {}  // it is about to run
  virtual void on_write(Oid /*table*/) {}                // a query is about to change its rows
};

// While this lives, statements are ddlrepl's own or replayed: they are not captured, and fire no event trigger.
class OwnWork : public Watcher {
 public:
  OwnWork();
  ~OwnWork() override;
  static bool active();
};

}  // namespace ddlrepl::pg

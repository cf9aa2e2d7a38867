// What ddlrepl has to know about each kind of statement. Capture and replay look a statement's operations up here, and
// do not test its node type themselves. Most kinds leave most operations at their default.
#pragma once

#include "catalog/subjects.hpp"
#include "core/resolution.hpp"
#include "pg/nodes.hpp"

namespace ddlrepl::statements {

class Locks;
class Rewrite;

using Objects = std::vector<ObjectAddress>;
using Subjects = std::vector<catalog::Subject>;
using TableNames = std::vector<const RangeVar*>;
using RoleSpecs = std::vector<RoleSpec*>;

// A parse tree. It converts to a pointer to any node type, so that an operation can take its own kind of statement.
class Tree {
 public:
  Tree(Node* node) : node_(node) {}
  template <class Statement>
  operator Statement*() const {
    return reinterpret_cast<Statement*>(node_);
  }

 private:
  Node* node_;
};

// A function of a parse tree. One that is not set does nothing, and returns false or an empty result.
template <class Result, class... Arguments>
class Operation {
 public:
  Operation() = default;
  template <std::invocable<Tree, Arguments...> Function>
  Operation(Function function) : function_(function) {}

  bool is_set() const { return function_ != nullptr; }
  Result operator()(Node* tree, Arguments... arguments) const {
    return is_set() ? function_(tree, arguments...) : Result();
  }

 private:
  std::function<Result(Tree, Arguments...)> function_;
};

// The tables that a statement may move into a publication or out of one.
struct Moves {
  TableNames tables{};
  const RangeVar* attached = nullptr;  // the one that becomes a partition
  const RangeVar* unlogged = nullptr;  // the one that becomes unlogged
  const char* new_schema = nullptr;    // where the statement's object goes, whether it is a table or not
  const char* publication = nullptr;   // a publication whose own list of tables may change
  bool changes_partitions = false;
};

// What a statement has done, and the publication that needs its part of that.
struct PartRequest {
  const catalog::Publication& publication;
  const Subjects& named;  // an entry for each object in the statement's list
  const catalog::Effects& effects;
};

// What the operation `replay` works with.
struct Replay {
  const core::Resolution& resolution;  // empty for a statement that the DBA has written
  std::function<void(Node*)> run;      // has the server run a statement
  int publisher_major = 0;  // zero if the event does not say it, and for a statement that the DBA has written
};

struct Operations {
  // Whether it is sent. By default it is if it fires event triggers.
  Operation<core::StatementClass> classify{};

  // Where its object lies: the name of one that it creates in a schema, or else the table that it adds something to.
  Operation<const RangeVar*> new_name{};
  Operation<const RangeVar*> table{};

  // The existing objects that it names, in its order. One that is not there has an invalid OID.
  Operation<Objects> named_objects{};
  core::Action action = core::Action::changed;  // what it does to them
  bool names_are_gone_afterwards = false;       // If so, they are looked up before it runs.
  bool acts_on_what_it_alters = false;          // It names nothing, and what the server reports as altered stands in.

  Operation<bool> if_not_exists{};       // It does nothing if its object is there.
  Operation<bool> adds_if_not_exists{};  // It may leave out a column that is there.
  Operation<bool> reshapes{};            // It renames or moves its table, or takes a column or its logging away.
  Operation<bool> fills_new_table{};     // It writes rows into the table that it creates.
  Operation<bool> cascades{};            // It may drop objects that it does not name.
  Operation<Moves> moves{};
  bool runs_script = false;  // It runs an extension's script.
  bool defines_columns = false;

  // The roles that it names.
  Operation<RoleSpecs> roles{};
  Operation<bool> only_grants_roles{};  // It changes memberships, and nothing else.

  // For GRANT and REVOKE, whose changes the server does not report: the objects, and the roles that gain or lose.
  Operation<Objects> granted_objects{};
  Operation<RoleSpecs> grantees{};

  // Before it runs: notes what in its text would mean something else on a subscriber.
  Operation<void, Rewrite&> resolve_text{};
  bool replays_from_catalogs = false;  // Its text cannot run on a subscriber, so the tables that it made are sent.

  // Before it runs: remembers what `part` will need and the statement takes away.
  Operation<void, const Subjects&, const catalog::Publications&, catalog::Effects&> prepare_parts{};

  // For a statement on many objects: the part that lies in one publication's scope, as SQL.
  Operation<core::Strings, const PartRequest&> part{};
  Operation<bool, const Subjects&> is_always_split{};  // Even a publication that covers all of it gets a part.

  // Before it runs: the locks that it needs besides the server's own, and besides those on the names in its text.
  Operation<void, Locks&> locks{};
  Operation<bool> evaluates{};  // A subscriber evaluates its expressions for the rows that are there.

  // For a statement on all objects of a role or a schema: those that it finds, asked before it runs or afterwards.
  Operation<Objects> finds_beforehand{};
  Operation<std::optional<Objects>> finds_afterwards{};

  // It commits more than once, and other sessions feel it from the first commit on.
  Operation<bool> has_effect_at_first_commit{};

  // The server lets go of its table before the last commit, and so before the event is written.
  Operation<bool> unlocks_table_early{};

  // After it has run, on the publisher and in replay alike.
  Operation<void> afterwards{};

  // The rest is for replay.

  // Runs it, where its plain form would do something else on a subscriber, or would wait for ever.
  Operation<void, const Replay&> replay{};

  // It may drop or rename a table, a column or a value that an initial copy has yet to meet in the stream.
  Operation<bool> takes_names_away{};

  // The tables whose initial copy has to start again, if one is under way.
  Operation<TableNames> conflicting_copies{};

  // The tables whose rows it checks or converts.
  Operation<TableNames> checked_tables{};
  bool may_check_any_table = false;
  bool fills_view = false;  // It may fill a materialized view.
};

const Operations& operations_for(const Node* tree);

// These apply an operation together with its default.
core::StatementClass class_of(Node* tree);
Objects named_objects(Node* tree);  // also where T-SQL names things in its own way
bool says_temporary(Node* tree);    // with TEMP, or in T-SQL with a name that begins with # or @

// The statement that EXPLAIN ANALYZE runs, if that is CREATE TABLE AS; otherwise the statement itself.
Node* unwrap_explain(Node* tree);

}  // namespace ddlrepl::statements

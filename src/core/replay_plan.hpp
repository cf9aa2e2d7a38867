// Decides what to do with an event that has arrived. It needs no server; a Target runs the steps.
#pragma once

#include <set>

#include "core/rules.hpp"

namespace ddlrepl::core {

// In a list of an event's parts, this stands for the whole statement. The parts proper count from 1.
constexpr int kWhole = 0;

// What the DBA has said should become of an event.
struct Decision {
  enum class Kind { skip, override, approve };
  Kind kind = Kind::skip;
  std::string sql{};  // what an override runs
  std::string by{};
  std::int64_t at = 0;    // microseconds since 2000
  std::int64_t rule = 0;  // the rule that had stopped the event; an approval then lifts the rules, and no other check

  // An approved event runs as it was sent. The other decisions put something in its place.
  bool replaces_event() const { return kind != Kind::approve; }
};

// What this node's log says about an event.
struct History {
  Strings subscriptions{};  // those that have brought it before
  std::set<int> parts{};    // those that have run
  bool other_time = false;  // Its origin and id belonged to another event.
};

// All that the plan depends on, besides the event.
struct Arrival {
  std::string subscription{};
  std::string owner{};  // of the subscription; a translation runs as this role
  PublicationNames publications{};
  History history{};
  std::optional<Decision> decision{};
  bool readable = true;             // If not, the event has no context, and is skipped or overridden.
  bool has_own_origin = false;      // The event carries this node's name.
  bool stored_here = false;         // It has that name, and is in this node's ddl_events too.
  bool from_this_cluster = false;   // It is about roles, and the publisher is another database of this cluster.
  bool moves_absent_table = false;  // It moves a table that is not here, which is created where it ends up instead.

  std::span<const Rule> rules{};
  bool reshapes_followed_table = false;  // The rows that follow could be misread if it were skipped.
  bool has_skipped_objects = false;      // Rules have left objects out here.
  std::int64_t objects_skipped_by = 0;   // It is only about such objects, and this rule left them out.
  bool may_queue_index = false;
  bool has_queued_indexes = false;
};

// Who wrote the SQL that a step runs, and so what that SQL may do.
enum class Trust {
  original,  // The author did. It must be DDL, and must name the same objects as on the publisher.
  derived,   // ddlrepl did. It must be DDL.
  dba,       // This node's DBA did.
};

namespace step {

// Stops replay, because a file-level copy of a node still has that node's name.
struct RefuseSharedOrigin {};

// Switches on again what was switched off while the rows of the previous event arrived.
struct CloseWindow {
  bool approved = false;  // If not, it first stops if the rows have cost this node its own, or break a foreign key.
};

// Drops the rows that an extension's script wrote on the publisher, until the window is closed.
struct IgnoreExtensionRows {};

// Interrupts the initial copies of the event's tables, and gets ready for rows that are sent again.
struct PrepareTables {
  bool approved = false;  // Rows of this node's own may be lost.
};

// Creates the schemas and tables that enter the subscription's scope and are not here.
struct CreateEnteringTables {};

struct CheckSchemas {};

// Runs the event's steps unless the object that they define is here. If it is, stops unless it is the same.
struct DefineObject {};

struct Run {
  std::vector<Command> commands;
  Trust trust;
  bool may_lose_own_objects = false;  // The DBA has approved, so what is in the statement's way may be dropped.
  bool may_queue_index = false;       // The background worker may build the statement's index instead.
};

struct StopForRule {
  Verdict verdict;
};

// Keeps the list of the objects that rules have left out up to date.
struct FollowSkippedObjects {
  std::int64_t rule;  // the one that skips this event, or zero
};

// Builds the queued indexes that the event may need or change.
struct SettleIndexes {
  bool as_sent;
};

struct SetSequences {};

// Changes this database's owner or privileges, in place of Run.
struct ChangeDatabase {};

// Gives generated names the publisher's spelling, and stops if an object was not created.
struct CheckCreated {};

// Stops if the statement has changed other things here than it did on the publisher.
struct CheckOutcome {};

struct CheckExtensions {};

// Makes the subscription follow the tables that have joined, and release those that have left.
struct SettleTables {
  bool check_definitions;
};

// Keeps the new tables of pg_cron and pg_repack from making this node repeat the publisher's work.
struct SettleTools {};

struct RestartCopies {};

// Stops if a foreign key that the event has made does not hold here.
struct CheckForeignKeys {
  bool approved = false;  // Such a key becomes NOT VALID instead.
};

// Gets ready for the rows of the materialized view that the statement has left empty.
struct AwaitViewRows {};

// Stores some of those rows, and passes them on in a cascade.
struct StoreViewRows {};

// Stores the event's rows as if they had come as inserts, but fires no user's trigger. core/table_rows.hpp reads them.
struct StoreTableRows {};

// Stops if the values that this node has computed are not the publisher's.
struct CheckValues {};

// Stores the event in this node's ddl_events, from where a cascade forwards it.
struct Keep {
  bool as_whole;  // If not, it is forwarded as the commands that have run here.
};

}  // namespace step

using Step = std::variant<step::RefuseSharedOrigin, step::CloseWindow, step::IgnoreExtensionRows, step::PrepareTables,
                          step::CreateEnteringTables, step::DefineObject, step::CheckSchemas, step::Run,
                          step::StopForRule, step::FollowSkippedObjects, step::SettleIndexes, step::SetSequences,
                          step::CheckCreated, step::CheckOutcome, step::CheckExtensions, step::SettleTables,
                          step::SettleTools, step::RestartCopies, step::Keep, step::AwaitViewRows, step::StoreViewRows,
                          step::CheckValues, step::CheckForeignKeys, step::ChangeDatabase, step::StoreTableRows>;

struct ReplayPlan {
  std::vector<Step> steps{};
  std::string outcome{};     // for replay_log; empty if the event is in the log already
  std::vector<int> parts{};  // the parts of the event that the steps deal with
  std::int64_t rule = 0;     // the rule that has skipped or stopped the event
};

ReplayPlan plan_replay(const Event& event, const Arrival& arrival);

// A database that takes one event. Its functions are called in this order.
class Target {
 public:
  virtual ~Target() = default;

  // Reads the event's context, and says who takes the event, what its history is, and what the DBA has decided.
  virtual Arrival receive(Event& event) = 0;

  virtual std::string in_utf8(const std::string& name) const { return name; }

  // Adds what the event, as this target sees it, finds here, and what the target is able to do for it.
  virtual void survey(const Event& event, Arrival& arrival) = 0;

  virtual void run(const ReplayPlan& plan) = 0;  // It fails at a step that it cannot do.
  virtual void record(const Event& event, const Arrival& arrival, const ReplayPlan& plan) = 0;
};

// Takes the event through the target, which sees only what is addressed to it.
void replay(Event& event, Target& target);

}  // namespace ddlrepl::core

// Runs the steps of a replay plan, inside the follower's transaction.
#pragma once

#include "cli/follow/event_tables.hpp"
#include "cli/follow/execution.hpp"
#include "cli/follow/outcome_check.hpp"
#include "cli/follow/row_writer.hpp"
#include "core/table_rows.hpp"

namespace ddlrepl::cli::follow {

// How ddlrepl.status names an event.
struct EventName {
  std::int64_t id = 0;
  std::string origin{};
  std::string ddl_text{};
  std::string summary{};
};

inline EventName name_of(const core::Event& event) { return {event.id, event.origin, event.ddl_text, event.summary()}; }

// What outlasts one event.
struct Workbench {
  Workbench(Workplace& workplace, RowWriter& rows)
      : place(workplace), writer(rows), settings(workplace.target), window(workplace) {}

  Workplace& place;
  RowWriter& writer;
  StatementSettings settings;
  Window window;
  core::RowBatches batches;
  std::map<std::string, EventName>
      doubted_tables;  // They have generated columns whose function this event has changed.
};

class Runner {
 public:
  // `is_checked` is false if the DBA has accepted whatever comes of the event.
  Runner(Workbench& bench, const core::Event& sent, bool is_checked);

  bool moves_absent_table() const { return tables_.moves_absent_table(); }
  void run(const core::ReplayPlan& plan);

 private:
  void run(const core::step::CloseWindow& step);
  void run(const core::step::IgnoreExtensionRows& step);
  void run(const core::step::PrepareTables& step);
  void run(const core::step::CreateEnteringTables& step);
  void run(const core::step::DefineObject& step);
  void run(const core::step::CheckSchemas& step);
  void run(const core::step::Run& step);
  void run(const core::step::SetSequences& step);
  void run(const core::step::CheckCreated& step);
  void run(const core::step::CheckOutcome& step);
  void run(const core::step::CheckExtensions& step);
  void run(const core::step::SettleTables& step);
  void run(const core::step::StoreTableRows& step);
  void run(const core::step::CheckValues& step);
  void run(const core::step::ChangeDatabase& step);
  void run(const core::step::StopForRule& step);

  // The server checks a new foreign key as part of the statement. A materialized view is filled by its query, and the
  // tables of other tools are dealt with when their rows come.
  void run(const core::step::CheckForeignKeys&) {}
  void run(const core::step::AwaitViewRows&) {}
  void run(const core::step::StoreViewRows&) {}
  void run(const core::step::SettleTools&) {}

  // A follower sends no events, passes none on, queues no index, and copies a table only between two transactions. What
  // --ignore leaves out is known by its patterns.
  void run(const core::step::RefuseSharedOrigin&) {}
  void run(const core::step::Keep&) {}
  void run(const core::step::SettleIndexes&) {}
  void run(const core::step::RestartCopies&) {}
  void run(const core::step::FollowSkippedObjects&) {}

  void check_generated_columns();

  Workbench& bench_;
  Workplace& place_;
  const core::Event event_;  // with this subscriber's names
  bool is_checked_;
  EventTables tables_;
  Execution execution_;
  std::optional<OutcomeCheck> outcome_;
};

}  // namespace ddlrepl::cli::follow

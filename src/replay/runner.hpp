// Runs the steps of a replay plan, inside the apply worker's transaction.
#pragma once

#include "replay/execute.hpp"
#include "replay/forward.hpp"
#include "replay/mappings.hpp"
#include "replay/skipped.hpp"

namespace ddlrepl::replay {

class Runner {
 public:
  // `row` is the event as it arrived. `also_delivered_by` are the other subscriptions that have brought it.
  Runner(const core::Event& event, HeapTuple row, core::Strings also_delivered_by);

  const subscription::Tables& tables() const { return tables_; }

  const SkippedObjects& skipped() const { return skipped_; }

  void run(const core::ReplayPlan& plan);

  std::set<Oid> dropped() const { return execution_ ? execution_->dropped() : std::set<Oid>(); }

  const char* route() const { return ran_apart_ ? "tds" : "worker"; }

 private:
  void run(const core::step::RefuseSharedOrigin& step);
  void run(const core::step::CloseWindow& step);
  void run(const core::step::IgnoreExtensionRows& step);
  void run(const core::step::PrepareTables& step);
  void run(const core::step::CreateEnteringTables& step);
  void run(const core::step::DefineObject&);
  void run(const core::step::CheckSchemas& step);
  void run(const core::step::Run& step);
  void run(const core::step::StopForRule& step);
  void run(const core::step::FollowSkippedObjects& step);
  void run(const core::step::SettleIndexes& step);
  void run(const core::step::SetSequences& step);
  void run(const core::step::CheckCreated& step);
  void run(const core::step::CheckOutcome& step);
  void run(const core::step::CheckExtensions& step);
  void run(const core::step::SettleTables& step);
  void run(const core::step::SettleTools& step);
  void run(const core::step::RestartCopies& step);
  void run(const core::step::Keep& step);
  void run(const core::step::AwaitViewRows& step);
  void run(const core::step::StoreViewRows& step);
  void run(const core::step::StoreTableRows& step);
  void run(const core::step::CheckValues& step);
  void run(const core::step::CheckForeignKeys& step);
  void run(const core::step::ChangeDatabase& step);

  Execution& execution();
  bool edit(Node* tree);
  const core::Event& as_meant_here() const { return adapted_ ? *adapted_ : event_; }

  const core::Event& event_;
  HeapTuple row_;
  subscription::Copies copies_;
  subscription::Tables tables_;
  Forward forward_;
  Mappings mappings_;
  SkippedObjects skipped_;
  std::optional<core::Event> adapted_;  // the event with this node's names, and without the objects that it lacks
  bool may_queue_index_ = false;
  bool is_approved_ = false;
  bool has_queued_index_ = false;       // It has been checked then, too.
  bool ran_apart_ = false;              // The dialect's connection has run the statement, and has checked what it did.
  std::optional<Execution> execution_;  // It is made when it is first needed, because a skipped event needs no author.
  std::vector<core::Command> commands_run_;  // what a cascade gets if not the whole event
};

}  // namespace ddlrepl::replay

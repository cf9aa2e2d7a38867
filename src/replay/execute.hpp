// Runs an event's steps as its author did.
#pragma once

#include "core/replay_plan.hpp"
#include "pg/hooks.hpp"
#include "pg/session.hpp"
#include "replay/outcome.hpp"
#include "replay/observer.hpp"
#include "subscription/copies.hpp"
#include "subscription/foreign_keys.hpp"
#include "subscription/suspension.hpp"

namespace ddlrepl::replay {

using core::Trust;

class Execution : public pg::OwnWork {
 public:
  // Edits the raw tree of a statement that is not the DBA's. It returns false if the statement is not to run.
  using Editor = std::function<bool(Node* tree, const core::Command& command)>;

  // Fails if the author is missing, or is a role that the subscription's owner cannot become.
  Execution(const core::Event& event, subscription::Copies& copies, Editor editor);

  void run(const std::vector<core::Command>& steps, Trust trust);
  void set_observer(Observer* observer) { observer_ = observer; }  // null for none
  void allow_loss_of_own_objects() { may_lose_own_objects_ = true; }
  void create_schemas();
  void set_sequences(const core::SequencePositions& positions);

  const subscription::ForeignKeys& foreign_keys() const { return foreign_keys_; }
  const OutcomeCheck& outcome() const { return outcome_; }
  const std::vector<ObjectAddress>& created() const { return created_; }
  const std::set<Oid>& dropped() const { return dropped_; }
  const std::vector<core::Command>& ddl_run() const { return ddl_run_; }  // of the DBA's SQL, for a cascade

  void on_object(ObjectAccessType access, const ObjectAddress& object) override;
  void on_write(Oid table) override;

 private:
  void apply_settings(pg::Settings& settings, core::Language language) const;
  void run_step(const core::Command& step);
  void run_statement(Node* tree, const RawStmt& place, const core::Command& step);
  void run_other(RawStmt* raw, const std::string& sql);

  const core::Event& event_;
  subscription::Copies& copies_;
  Editor editor_;
  Oid author_;
  bool may_lose_own_objects_ = false;
  Trust trust_ = Trust::derived;
  Observer* observer_ = nullptr;
  subscription::ReplayedTriggers triggers_;
  subscription::ForeignKeys foreign_keys_{event_.context};
  std::vector<ObjectAddress> created_;
  OutcomeCheck outcome_;
  std::set<Oid> dropped_;  // of any catalog
  std::vector<Oid> dropped_tables_;
  std::vector<core::Command> ddl_run_;
};

// The role as which the event runs. Fails unless it exists, and the subscription's owner may become it.
Oid find_author(const core::Event& event);

}  // namespace ddlrepl::replay

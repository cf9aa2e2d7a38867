// Makes the apply worker a T-SQL session for the length of one step.
#pragma once

#include "babelfish/server.hpp"
#include "dialect/dialect.hpp"

namespace ddlrepl::babelfish {

// Fails unless this subscriber can replay the event's dialect, and has its logical database.
void check_event(const core::Event& event, Oid subscription_owner);

// Makes this the process's logical database, and leaves its role as it is.
void enter_database(const std::string& database);

class Session : public dialect::Session {
 public:
  // Enters the event's logical database.
  Session(const core::Event& event, const core::Command& step, Oid subscription_owner);
  ~Session() override;
  Session(const Session&) = delete;

  void set_dialect(pg::Settings& settings) const override;
  void run(const core::Command& step) const override;
  bool changes_roles(const Node* tree) const override;
  List* analyze(RawStmt* statement, const char* source) const override;  // It maps logical names to physical ones.

 private:
  const core::Event& event_;
  bool tsql_;
  bool defines_from_catalogs_;
  Oid owner_;
  StandInClient client_;
  Oid user_ = InvalidOid;
  int restrictions_ = 0;
};

}  // namespace ddlrepl::babelfish

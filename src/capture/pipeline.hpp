// From a statement to its event: check it, find its audience, describe it, and send it.
#pragma once

#include "capture/statement.hpp"
#include "pg/hooks.hpp"

namespace ddlrepl::capture {

// Follows one statement while it runs.
class Capture : public pg::Watcher {
 public:
  // Call this just before the statement runs.
  Capture(const Source& source, core::StatementClass statement_class,
          std::shared_ptr<const catalog::Publications> publications);

  // Writes the event. Only the first call does anything.
  void finish();

  RunningStatement& statement() { return statement_; }
  SchemaStatement* script();  // the statement, if it runs an extension's script
  bool is_in_dialect() const { return in_dialect_; }

  void on_object(ObjectAccessType access, const ObjectAddress& object) override;
  void on_call(Oid function) override;
  void on_query(const PlannedStmt* plan) override;
  void on_write(Oid table) override;

 private:
  void start(OrderedStatement& statement, const Source& source);
  void start_sent(SentStatement& statement, const Source& source);
  SchemaStatement* unfinished() { return finished_ ? nullptr : std::get_if<SchemaStatement>(&statement_); }

  RunningStatement statement_;
  bool in_dialect_;
  bool finished_ = false;
};

}  // namespace ddlrepl::capture

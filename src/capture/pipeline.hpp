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

  void on_object(ObjectAccessType access, const ObjectAddress& object) override;
  void on_call(Oid function) override { statement_.custom_settings.before_call(function); }
  void on_write(Oid table) override;

 private:
  RunningStatement statement_;
};

}  // namespace ddlrepl::capture

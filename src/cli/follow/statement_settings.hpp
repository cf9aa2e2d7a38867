// The settings under which an event's statement runs.
#pragma once

#include "cli/follow/session.hpp"
#include "core/event.hpp"

namespace ddlrepl::cli::follow {

class StatementSettings {
 public:
  // Notes the session's own values, which come back after each statement whatever its code has set.
  explicit StatementSettings(Session& session);

  void apply(const core::Event& event, core::Language language);
  void restore();

  // The relation that a name stands for under those settings, as an OID. Empty if there is none.
  std::string find_relation(const core::Event& event, core::Language language, const std::string& name);

 private:
  void set(const std::map<std::string, std::string>& values);

  Session& session_;
  std::map<std::string, std::string> own_;
  Strings others_;  // those that have been set, and that the session does not set for itself
};

bool has_conforming_strings(const core::Event& event);

}  // namespace ddlrepl::cli::follow

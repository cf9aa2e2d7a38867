// Finds the custom settings, such as app.tenant, that a statement reads while it runs.
//
// A subscriber needs them to evaluate the same checks and queries. The session's other custom settings are left out,
// because they may hold secrets.
#pragma once

#include "pg/error.hpp"

namespace ddlrepl::capture {

class CustomSettings {
 public:
  CustomSettings();

  // Call this before a function is evaluated.
  void before_call(Oid function);

  // Adds the settings that have been read, with the session's values.
  void add_to(std::map<std::string, std::string>& settings) const;

 private:
  uint64 reads_before_;
  bool is_watching_ = false;
};

}  // namespace ddlrepl::capture

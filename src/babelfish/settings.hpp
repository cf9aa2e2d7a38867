// The settings that decide what a T-SQL statement means, and whether Babelfish accepts it.
#pragma once

#include <map>
#include <string>

namespace ddlrepl::babelfish {

constexpr const char* kFirstDay = "babelfishpg_tsql.datefirst";

// The variable behind SET DATEFIRST, from 1 for Monday to 7. Babelfish must have been loaded.
int& first_day_of_week();

bool& quotes_identifiers();  // likewise, for SET QUOTED_IDENTIFIER

// While this lives, Babelfish ignores all that its escape hatches can make it ignore.
class OpenEscapeHatches {
 public:
  OpenEscapeHatches();
  ~OpenEscapeHatches();
  OpenEscapeHatches(const OpenEscapeHatches&) = delete;

 private:
  std::map<int*, int> before_;
};

using SettingValues = std::map<std::string, std::string>;

// Adds the session's SET options, and those of its many escape hatches that are not at their built-in values.
void add_tsql_settings(SettingValues& settings);

// The built-in values of the escape hatches that have other values in this session, and that `listed` leaves out.
SettingValues escape_hatches_to_reset(const SettingValues& listed);

}  // namespace ddlrepl::babelfish

// A database's encoding and locale.
#pragma once

#include "cli/connection.hpp"

namespace ddlrepl::cli {

struct DatabaseLocale {
  std::string encoding;
  std::string provider;  // libc, icu or builtin
  std::string collate;
  std::string ctype;
  std::string provider_locale;  // empty for libc
  std::string icu_rules;
  std::string library_version;  // empty before 15, and for locales that never change
};

DatabaseLocale read_locale(Connection& connection);

// A warning for each way in which the two databases would store, sort or classify text differently.
std::vector<Problem> locale_differences(Connection& publisher, Connection& subscriber);

}  // namespace ddlrepl::cli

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
  std::string library_version;  // empty for locales that never change
};

DatabaseLocale read_locale(Connection& connection);

// A warning for each way in which the two databases would store, sort or classify text differently. Until
// the subscriber's database exists, it is taken to get the publisher's locale, and only libraries can differ.
std::vector<Problem> locale_differences(Connection& publisher, Connection& subscriber, bool database_exists = true);

}  // namespace ddlrepl::cli

#include "cli/locale.hpp"

#include <cctype>

namespace ddlrepl::cli {
namespace {

std::string description(const DatabaseLocale& locale) {
  if (locale.provider == "libc") {
    return locale.collate == locale.ctype ? locale.collate : locale.collate + " with LC_CTYPE " + locale.ctype;
  }
  return locale.provider_locale + " of provider " + locale.provider +
         (locale.icu_rules.empty() ? "" : " with rules " + locale.icu_rules) + " with LC_CTYPE " + locale.ctype;
}

// en_US.UTF-8 and en_US.utf8 are one locale.
std::string canonical(DatabaseLocale locale) {
  for (std::string* name : {&locale.collate, &locale.ctype}) {
    if (*name == "POSIX") *name = "C";
    std::erase(*name, '-');
    for (char& c : *name) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  }
  return description(locale);
}

}  // namespace

// The row is read as JSON because the catalog's columns differ between versions.
DatabaseLocale read_locale(Connection& connection) {
  const ResultRow row = connection
                            .query(std::string(R"(
    SELECT pg_encoding_to_char(encoding),
           CASE j ->> 'datlocprovider' WHEN 'i' THEN 'icu' WHEN 'b' THEN 'builtin' ELSE 'libc' END,
           datcollate, datctype, coalesce(j ->> 'datlocale', j ->> 'daticulocale'), j ->> 'daticurules', )") +
                                   (connection.major() >= 15 ? "pg_database_collation_actual_version(oid)" : "NULL") +
                                   " FROM pg_database d, to_jsonb(d) j WHERE datname = current_database()")
                            .at(0);
  return {.encoding = row[0],
          .provider = row[1],
          .collate = row[2],
          .ctype = row[3],
          .provider_locale = row[4],
          .icu_rules = row[5],
          .library_version = row[6]};
}

std::vector<Problem> locale_differences(Connection& publisher, Connection& subscriber) {
  const DatabaseLocale theirs = read_locale(publisher);
  const DatabaseLocale ours = read_locale(subscriber);
  const auto contrast = [](const std::string& what, const std::string& there, const std::string& here) {
    return "the " + what + " is " + there + " on the publisher and " + here + " on the subscriber";
  };
  const char* cure =
      "Create the subscriber's database with the publisher's encoding and locale, as clone --create does.";
  const char* effect =
      "That can change the order of text, what upper(), lower() and patterns give, and so the outcome of checks, "
      "generated columns, unique indexes and partition bounds.";
  std::vector<Problem> warnings;
  if (theirs.encoding != ours.encoding) {
    warnings.push_back({.text = contrast("encoding", theirs.encoding, ours.encoding),
                        .hint = cure,
                        .detail = "A character that the subscriber cannot store stops replication, and functions of a "
                                  "text's bytes, such as md5() and octet_length(), give other results."});
  }
  if (canonical(theirs) != canonical(ours)) {
    warnings.push_back(
        {.text = contrast("locale", description(theirs), description(ours)), .hint = cure, .detail = effect});
  } else if (!theirs.library_version.empty() && !ours.library_version.empty() &&
             theirs.library_version != ours.library_version) {
    warnings.push_back(
        {.text = contrast("version of the locale's library", theirs.library_version, ours.library_version),
         .hint = "Test the queries that depend on the order of text.",
         .detail = effect});
  }
  return warnings;
}

}  // namespace ddlrepl::cli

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

// The version of a database's locale, for where the server cannot be asked about the database itself. initdb has made a
// collation for each locale of the machine.
std::string version_by_name(Connection& server, const DatabaseLocale& locale) {
  return server.value(R"(
    SELECT pg_collation_actual_version(oid) FROM pg_collation
    WHERE CASE $1 WHEN 'icu' THEN collname = replace($3, '_', '-') || '-x-icu'
                  WHEN 'libc' THEN collprovider = 'c' AND lower(replace(collcollate, '-', '')) = lower(replace($2, '-', '')) END
    LIMIT 1)",
                      {locale.provider, locale.collate, locale.provider_locale});
}

DatabaseLocale as_it_would_be(DatabaseLocale locale, Connection& server) {
  locale.library_version = version_by_name(server, locale);
  return locale;
}

// Those that columns, indexes or expressions name are compared. The others would be hundreds.
std::vector<ResultRow> collations_of_another_version(Connection& publisher, Connection& subscriber) {
  const std::string name = "format('%s.%I', collnamespace::regnamespace, collname)";
  std::vector<ResultRow> different;
  for (const ResultRow& used :
       publisher.query("SELECT DISTINCT " + name + R"(, pg_collation_actual_version(oid) FROM pg_collation
         WHERE collprovider <> 'd' AND oid IN (SELECT refobjid FROM pg_depend WHERE refclassid = 'pg_collation'::regclass AND objid >= 16384)
         ORDER BY 1)")) {
    const std::string here = subscriber.value(
        "SELECT pg_collation_actual_version(oid) FROM pg_collation WHERE " + name + " = $1", {used[0]});
    if (!here.empty() && !used[1].empty() && here != used[1]) different.push_back({used[0], used[1], here});
  }
  return different;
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
  const DatabaseLocale locale = {.encoding = row[0],
                                 .provider = row[1],
                                 .collate = row[2],
                                 .ctype = row[3],
                                 .provider_locale = row[4],
                                 .icu_rules = row[5],
                                 .library_version = row[6]};
  return connection.major() >= 15 ? locale : as_it_would_be(locale, connection);
}

std::vector<Problem> locale_differences(Connection& publisher, Connection& subscriber, bool database_exists) {
  const DatabaseLocale theirs = read_locale(publisher);
  const DatabaseLocale ours = database_exists ? read_locale(subscriber) : as_it_would_be(theirs, subscriber);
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
  for (const ResultRow& collation : collations_of_another_version(publisher, subscriber)) {
    warnings.push_back({.text = contrast("version of collation " + collation[0], collation[1], collation[2]),
                        .hint = "Test the queries that depend on the order of text.",
                        .detail = effect});
  }
  return warnings;
}

}  // namespace ddlrepl::cli

#include "cli/check/settings.hpp"

#include "core/money_sample.hpp"

namespace ddlrepl::cli::check {
namespace {

const Strings kSettings = {"TimeZone",
                           "timezone_abbreviations",
                           "DateStyle",
                           "IntervalStyle",
                           "default_text_search_config",
                           "lc_monetary",
                           "lc_numeric",
                           "lc_time",
                           "extra_float_digits",
                           "bytea_output",
                           "xmlbinary",
                           "xmloption",
                           "search_path",
                           "standard_conforming_strings",
                           "array_nulls",
                           "transform_null_equals",
                           "default_transaction_isolation"};

// The role, the database or the client may have covered the server's value. A superuser then finds it in the files.
constexpr const char* kFromFiles = R"(coalesce((
  SELECT f.setting FROM pg_file_settings f WHERE lower(f.name) = lower(s.name) ORDER BY seqno DESC LIMIT 1), boot_val))";

// Two names of one time zone, such as UTC and Etc/UTC, have the same offsets. One name may have two sets of rules.
constexpr const char* kOffsets = R"(
  SELECT md5(string_agg(extract(timezone FROM to_timestamp(week * 604800.0))::text, ',' ORDER BY week))
  FROM generate_series(0, 3500) week)";

struct ServerSetting {
  std::string value;
  std::string meaning;  // the same for all ways to write the value
};

std::string meaning_of(Connection& server, const std::string& name, const std::string& value) {
  // Babelfish refuses set_config for this one.
  if (name == "default_transaction_isolation") return server.value("SELECT lower($1)", {value});
  server.query("BEGIN");
  std::string meaning = server.value("SELECT lower(set_config($1, $2, true))", {name, value});
  if (name == "TimeZone") meaning = server.value(kOffsets);
  server.roll_back();
  if (name == "extra_float_digits") return std::stoi(meaning) > 0 ? "shortest" : meaning;
  std::erase_if(meaning, [](char c) { return c == ' ' || c == '-'; });  // en_US.UTF-8 and en_US.utf8 are one locale.
  return name.starts_with("lc_") && core::contains({"posix", "c.utf8"}, meaning) ? "c" : meaning;
}

std::map<std::string, ServerSetting> read_server_settings(Connection& server) {
  const std::string covered = server.setting("is_superuser") == "on" ? kFromFiles : "reset_val";
  // The command has set some of these for its session, which hides where the value beneath came from.
  server.query("BEGIN");
  for (const std::string& name : kSettings) {
    if (name != "search_path") server.query("RESET " + server.identifier(name));
  }
  const std::vector<ResultRow> rows = server.query(R"(
    SELECT name, CASE WHEN source IN ('database', 'user', 'database user', 'client') THEN )" +
                                                       covered + R"(
                      ELSE reset_val END
    FROM pg_settings s WHERE name = ANY ($1))",
                                                   {array_of(kSettings)});
  server.roll_back();
  std::map<std::string, ServerSetting> settings;
  for (const ResultRow& row : rows) settings[row[0]] = {.value = row[1], .meaning = meaning_of(server, row[0], row[1])};
  return settings;
}

Strings settings_of_database(Connection& server) {
  return server.column(R"(
    SELECT split_part(entry, '=', 1) FROM pg_db_role_setting JOIN pg_database d ON d.oid = setdatabase, unnest(setconfig) entry
    WHERE datname = current_database() AND setrole = 0)");
}

// pg_depend is of no help, since it records nothing about a built-in type.
constexpr const char* kTablesWithMoney = R"(
  WITH RECURSIVE holder (type) AS (
    SELECT 'money'::regtype::oid
    UNION SELECT outer_type FROM holder JOIN (
      SELECT unnest(ARRAY[typelem, typbasetype]), oid FROM pg_type
      UNION ALL SELECT rngsubtype, unnest(ARRAY[rngtypid, rngmultitypid]) FROM pg_range
      UNION ALL SELECT atttypid, reltype FROM pg_attribute JOIN pg_class c ON c.oid = attrelid
                WHERE attgenerated = '' AND reltype <> 0) parts (type, outer_type) USING (type))
  SELECT format('%s.%I', relnamespace::regnamespace, relname) FROM holder JOIN pg_class c ON reltype = type
  WHERE c.oid = ANY ($1) ORDER BY 1)";

ResultRow money_sample(Connection& server) {
  server.query("RESET lc_monetary");
  return server.query(core::kMoneySampleQuery).at(0);
}

}  // namespace

void same_server_settings(Findings& findings, const Endpoint& publisher_endpoint, const Endpoint& subscriber_endpoint) {
  findings.examine("server settings", [&] {
    Connection publisher = publisher_endpoint.connect();
    Connection subscriber = subscriber_endpoint.connect();
    const Strings carried = settings_of_database(publisher);
    const std::map<std::string, ServerSetting> present = read_server_settings(subscriber);
    for (const auto& [name, there] : read_server_settings(publisher)) {
      const ServerSetting& here = present.at(name);
      if (there.meaning == here.meaning || core::contains(carried, name)) continue;
      if (there.value == here.value) {
        findings.add(Severity::warning,
                     {.text = "time zone " + in_quotes(here.value) + " has other rules on the subscriber",
                      .hint = "Install the same version of tzdata on both machines."});
        continue;
      }
      findings.add(Severity::warning, {.text = name + " is " + in_quotes(there.value) + " on the publisher and " +
                                               in_quotes(here.value) + " on the subscriber",
                                       .hint = "Give it the publisher's value in the subscriber's postgresql.conf.",
                                       .detail = "The same queries can give other answers there."});
    }
  });
}

void amounts_are_read_alike(Findings& findings, Connection& publisher, const Endpoint& subscriber_endpoint,
                            const std::vector<PublishedTable>& tables, bool carries_settings) {
  if (carries_settings && core::contains(settings_of_database(publisher), "lc_monetary")) return;
  Strings oids;
  for (const PublishedTable& table : tables) oids.push_back(table.oid);
  const Strings holders = publisher.column(kTablesWithMoney, {array_of(oids)});
  if (holders.empty()) return;
  Connection subscriber = subscriber_endpoint.connect();
  const ResultRow theirs = money_sample(publisher);
  const ResultRow ours = money_sample(subscriber);
  if (theirs[0] == ours[0]) return;
  findings.add(Severity::error,
               {.text = "the subscriber would misread the amounts of type money in " + some_of(holders),
                .hint = core::kCureForMoney,
                .detail = "It is " + in_quotes(theirs[1]) + " on the publisher and " + in_quotes(ours[1]) +
                          " on the subscriber."});
}

}  // namespace ddlrepl::cli::check

#include "cli/endpoint.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "cli/interrupt.hpp"

namespace ddlrepl::cli {
namespace {

using ConnectionHandle = std::unique_ptr<PGconn, decltype(&PQfinish)>;
using ParsedConnectionString = std::unique_ptr<PQconninfoOption, decltype(&PQconninfoFree)>;

constexpr const char* kSessionSettings = R"(
  SET default_transaction_isolation = 'read committed';
  SELECT pg_catalog.set_config(name, wanted, false) FROM pg_catalog.pg_settings JOIN (VALUES
    ('search_path', 'pg_catalog, pg_temp'), ('row_security', 'off'), ('jit', 'off'), ('client_min_messages', 'error'),
    ('statement_timeout', '0'), ('transaction_timeout', '0'), ('idle_session_timeout', '0'),
    ('idle_in_transaction_session_timeout', '0'),
    ('default_transaction_read_only', 'off'), ('standard_conforming_strings', 'on'), ('quote_all_identifiers', 'off'),
    ('DateStyle', 'ISO, MDY'), ('IntervalStyle', 'postgres'), ('TimeZone', 'UTC'), ('extra_float_digits', '3'),
    ('bytea_output', 'hex'), ('lc_monetary', 'C'), ('xmloption', 'content'), ('array_nulls', 'on'),
    ('client_connection_check_interval', '500')
  ) AS settings (name, wanted) USING (name))";

// `dsn` may be a whole connection string, which `keywords` then override.
ConnectionHandle open(const std::string& dsn, const ConnectionKeywords& keywords) {
  std::vector<const char*> names = {"fallback_application_name", "dbname"};
  std::vector<const char*> values = {"ddlrepl", dsn.c_str()};
  for (const auto& [name, value] : keywords) {
    names.push_back(name.c_str());
    values.push_back(value.c_str());
  }
  names.push_back(nullptr);
  values.push_back(nullptr);
  return {PQconnectdbParams(names.data(), values.data(), 1), PQfinish};
}

// A connection to another database of the server, if `database` does not exist there. Otherwise null.
ConnectionHandle open_beside_missing(const std::string& dsn, ConnectionKeywords keywords, const std::string& database) {
  for (const char* other : {"postgres", "template1"}) {
    keywords["dbname"] = other;
    ConnectionHandle handle = open(dsn, keywords);
    if (PQstatus(handle.get()) != CONNECTION_OK) continue;
    const char* name = database.c_str();
    const std::unique_ptr<PGresult, decltype(&PQclear)> found(
        PQexecParams(handle.get(), "SELECT FROM pg_catalog.pg_database WHERE datname OPERATOR(pg_catalog.=) $1", 1,
                     nullptr, &name, nullptr, nullptr, 0),
        PQclear);
    if (PQresultStatus(found.get()) == PGRES_TUPLES_OK && PQntuples(found.get()) == 0) return handle;
    break;
  }
  return {nullptr, PQfinish};
}

void require_open(const ConnectionHandle& handle, const std::string& side) {
  if (PQstatus(handle.get()) != CONNECTION_OK) fail({.text = side + ": " + PQerrorMessage(handle.get())});
}

// libpq's own complaint would quote the string, password and all.
void require_well_formed(const std::string& dsn, const std::string& side) {
  const bool bare_name = dsn.find('=') == std::string::npos && dsn.find("://") == std::string::npos;
  if (!bare_name && !is_well_formed(dsn)) {
    fail({.text = "the connection string of the " + side + " is not valid",
          .hint = "Write it as \"host=HOST dbname=NAME\" or as postgresql://HOST/NAME."});
  }
}

ConnectionKeywords keywords_of(PGconn* connection) {
  ConnectionKeywords keywords;
  const ParsedConnectionString options(PQconninfo(connection), PQconninfoFree);
  for (const PQconninfoOption* option = options.get(); option->keyword != nullptr; option++) {
    const char* standard = option->compiled == nullptr ? "" : option->compiled;
    const bool in_environment = option->envvar != nullptr && std::getenv(option->envvar) != nullptr;
    if (option->val != nullptr && (in_environment || std::strcmp(option->val, standard) != 0)) {
      keywords[option->keyword] = option->val;
    }
  }
  for (const char* spent : {"passfile", "password", "fallback_application_name", "client_encoding"}) {
    keywords.erase(spent);
  }
  if (keywords["sslcertmode"] == "allow" || keywords["sslcertmode"].empty()) keywords.erase("sslcertmode");
  return keywords;
}

// Makes `keywords` name the host that has answered, and returns what they said of hosts before.
ConnectionKeywords pin_host(ConnectionKeywords& keywords, PGconn* connection) {
  ConnectionKeywords choice;
  for (const char* name : {"host", "hostaddr", "port", "target_session_attrs"}) {
    if (keywords.contains(name)) choice.insert(keywords.extract(name));
  }
  keywords["host"] = PQhost(connection);
  keywords["port"] = PQport(connection);
  if (choice.contains("hostaddr")) keywords["hostaddr"] = PQhostaddr(connection);
  if (choice.contains("target_session_attrs")) keywords["target_session_attrs"] = "any";
  if (*PQpass(connection) != '\0') keywords["password"] = PQpass(connection);
  return choice;
}

}  // namespace

Endpoint::Endpoint(std::string side, const std::string& dsn, bool may_prompt, MissingDatabase missing)
    : side_(std::move(side)) {
  require_well_formed(dsn, side_);
  ConnectionKeywords given;
  ConnectionHandle first = open(dsn, given);
  if (PQstatus(first.get()) != CONNECTION_OK && PQconnectionNeedsPassword(first.get()) != 0 && may_prompt &&
      isatty(STDIN_FILENO) != 0) {
    const char* typed = getpass(("Password for the " + side_ + ": ").c_str());
    given["password"] = typed == nullptr ? "" : typed;
    first = open(dsn, given);
  }
  // A fenced database says that it is read-only, and this command has to reach it all the same.
  if (PQstatus(first.get()) != CONNECTION_OK && keywords_of(first.get())["target_session_attrs"] == "read-write") {
    given["target_session_attrs"] = "primary";
    first = open(dsn, given);
  }
  database_ = PQdb(first.get()) == nullptr ? "" : PQdb(first.get());
  if (PQstatus(first.get()) != CONNECTION_OK && missing == MissingDatabase::allowed) {
    // A password file may have a line for the missing database alone.
    if (PQpass(first.get()) != nullptr && *PQpass(first.get()) != '\0') given["password"] = PQpass(first.get());
    if (ConnectionHandle other = open_beside_missing(dsn, given, database_)) first = std::move(other);
  }
  require_open(first, side_);
  keywords_ = keywords_of(first.get());
  choice_of_host_ = pin_host(keywords_, first.get());
  const Connection connection(first.release(), side_);
  sql_ascii_ = connection.setting("server_encoding") == "SQL_ASCII";
  if (connection.major() < 14 || connection.major() > 18) {
    fail({.text = "the " + side_ + " runs PostgreSQL " + connection.setting("server_version"),
          .hint = "This version of ddlrepl supports 14 to 18."});
  }
}

void Endpoint::note_database_created() {
  keywords_["dbname"] = database_;
  sql_ascii_ = connect().setting("server_encoding") == "SQL_ASCII";
}

Endpoint Endpoint::with_missing_database(const std::string& name) const {
  Endpoint other = *this;
  other.database_ = name;
  return other;
}

Endpoint Endpoint::with_options(const std::string& options) const {
  Endpoint other = *this;
  other.keywords_["options"] += ' ' + options;
  return other;
}

Endpoint Endpoint::with_lock_timeout(int seconds) const {
  Endpoint other = *this;
  other.lock_timeout_ = seconds;
  return other;
}

ConnectionKeywords Endpoint::keywords_for_any_host() const {
  ConnectionKeywords keywords = choice_of_host_;
  const auto is_list = [](const auto& keyword) { return keyword.second.find(',') != std::string::npos; };
  if (std::ranges::none_of(keywords, is_list)) return keywords_;
  keywords.emplace("target_session_attrs", "primary");
  ConnectionKeywords others = keywords_;
  for (const char* name : {"host", "hostaddr", "port"}) others.erase(name);
  keywords.merge(others);
  return keywords;
}

Connection Endpoint::connect(const ConnectionKeywords& extra) const {
  check_interrupt();
  ConnectionKeywords all = extra;
  all.insert(keywords_.begin(), keywords_.end());
  all.emplace("client_encoding", sql_ascii_ ? "SQL_ASCII" : "UTF8");
  all.emplace("connect_timeout", "30");  // connecting cannot be interrupted
  ConnectionHandle handle = open(connection_string(all), {});
  require_open(handle, side_);
  Connection connection(handle.release(), side_);
  connection.query(kSessionSettings + ("; SET lock_timeout = '" + std::to_string(lock_timeout_) + "s'"));
  return connection;
}

Connection Endpoint::connect_to_server() const {
  Connection connection = connect();
  if (connection.setting("is_superuser") == "on" && connection.holds("to_regproc('ddlrepl.bypass_fence') IS NOT NULL"))
    connection.query("SELECT ddlrepl.bypass_fence()");
  return connection;
}

std::string connection_string(const ConnectionKeywords& keywords) {
  Strings pairs;
  for (const auto& [name, value] : keywords) {
    const bool plain = !value.empty() && value.find_first_of(" \t\n\r\f\v'\\") == std::string::npos;
    std::string& pair = pairs.emplace_back(name + (plain ? "=" : "='"));
    for (const char c : value) {
      if (c == '\'' || c == '\\') pair += '\\';
      pair += c;
    }
    if (!plain) pair += '\'';
  }
  return core::join(pairs, " ");
}

bool is_well_formed(const std::string& dsn) {
  return ParsedConnectionString(PQconninfoParse(dsn.c_str(), nullptr), PQconninfoFree) != nullptr;
}

ConnectionKeywords keywords_in(const std::string& dsn) {
  ConnectionKeywords keywords;
  const ParsedConnectionString options(PQconninfoParse(dsn.c_str(), nullptr), PQconninfoFree);
  for (const PQconninfoOption* option = options.get(); option != nullptr && option->keyword != nullptr; option++) {
    if (option->val != nullptr) keywords[option->keyword] = option->val;
  }
  return keywords;
}

bool is_secret(const std::string& keyword) {
  const ParsedConnectionString options(PQconninfoParse("", nullptr), PQconninfoFree);
  for (const PQconninfoOption* option = options.get(); option != nullptr && option->keyword != nullptr; option++) {
    if (keyword == option->keyword) return *option->dispchar == '*' || keyword.find("_key") != std::string::npos;
  }
  return false;
}

}  // namespace ddlrepl::cli

#include "cli/databases.hpp"

#include <cstdint>

#include "cli/clone/slot.hpp"

namespace ddlrepl::cli {
namespace {

// A slot's name is unique on its server, and has few characters and little room. A hash tells apart the databases whose
// names have had to change for that.
std::string subscription_for(const std::string& stem, const std::string& database) {
  constexpr std::size_t kLongestName = 63;
  std::string name = stem + '_' + database;
  if (clone::slot_name_for(database) == database && name.size() <= kLongestName) return name;
  std::uint32_t hash = 2166136261;  // FNV-1a
  for (const unsigned char c : name) hash = (hash ^ c) * 16777619;
  const std::string suffix = '_' + std::to_string(hash);
  return clone::slot_name_for(name).substr(0, kLongestName - suffix.size()) + suffix;
}

// It keeps all the hosts that were given, and a password that has been typed.
std::string dsn_for(const std::string& dsn, const std::string& database, const Endpoint* reached = nullptr) {
  ConnectionKeywords keywords = keywords_in(dsn);
  keywords["dbname"] = database;
  if (reached != nullptr && reached->keywords().contains("password"))
    keywords["password"] = reached->keywords().at("password");
  return connection_string(keywords);
}

}  // namespace

std::vector<CommandOptions> options_for_each_database(const CommandOptions& options) {
  if (!options.all_databases) return {options};
  const Endpoint from("publisher", options.from, !options.no_password);
  std::optional<Endpoint> to;
  if (options.has_to) to.emplace("subscriber", options.to, !options.no_password, MissingDatabase::allowed);
  std::vector<CommandOptions> all;
  // A name is taken as the bytes that it is stored as, since that is how a connection asks for it.
  for (const std::string& database : from.connect({{"client_encoding", "SQL_ASCII"}})
                                         .column(std::string("SELECT datname") + kOfAllDatabases + " ORDER BY 1")) {
    CommandOptions& one = all.emplace_back(options);
    one.database = database;
    one.from = dsn_for(options.from, database, &from);
    if (to) one.to = dsn_for(options.to, database, &*to);
    if (options.connection && is_well_formed(*options.connection))
      one.connection = dsn_for(*options.connection, database);
    if (!options.subscription.empty()) one.subscription = subscription_for(options.subscription, database);
  }
  if (all.empty())
    fail({.text = "the server in --from has no database but templates", .hint = "Leave out --all-databases."});
  return all;
}

}  // namespace ddlrepl::cli
